"""Puts the questions of a case to the scheduler, and finds the differences between two answers."""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.steps import model
from conformance.steps import traits as table
from conformance.steps.manifests import Manifests
from conformance.steps.model import Inventory
from conformance.steps.oracle import PodStates, Stranded, refusal_of
from conformance.steps.traits import Traits
from conformance.world import Answer, World

Answers = Mapping[str, Answer]
"""The answer to each question, by the name of its pod."""

# If one of these parts differs, the later parts differ as a result, so only the first is reported.
_DECISIVE = ("admitted", "nodes", "best")


class Difference(NamedTuple):
    name: str
    part: str
    """The part of the answer that differs."""
    here: object
    there: object

    @property
    def nodes(self) -> list[str]:
        """The nodes that one answer names and the other does not."""
        if self.part not in ("nodes", "victims"):
            return []
        here, there = (
            set(each) if isinstance(each, list | dict) else set() for each in (self.here, self.there)
        )
        return sorted(here ^ there)


class Asking:
    def __init__(self, world: World, manifests: Manifests, inventory: Inventory, scores: bool) -> None:
        self._world, self._manifests, self._inventory = world, manifests, inventory
        self._questions = world.questions(scores=scores)

    def fix_start_times(self) -> None:
        """Give each bound pod its own start time, by which preemption chooses among equal priorities."""
        if not any(each.traits.get("priority") for each in self._inventory.questions.values()):
            return
        for pod in filter(objects.bound_node, self._world.history.all(kinds.POD)):
            minute, second = divmod(table.number_of(objects.name(pod)), 60)
            status = {"startTime": f"2020-01-01T00:{minute:02}:{second:02}Z"}
            self._world.client.patch(kinds.POD, self._world.history.key(pod), {"status": status}, "status")

    def answers(self, places: bool) -> Answers:
        def pods(verb: str) -> dict[str, Object]:
            steps = (each for each in self._inventory.questions.values() if each.verb == verb)
            return {
                each.name: self._pod(each.name, table.completed(each.name, each.traits)) for each in steps
            }

        asked, scored = pods(model.ASK), pods(model.SCORE)
        answers = dict(zip(asked, self._questions.ask(list(asked.values())), strict=True))
        answers |= zip(scored, self._questions.score(list(scored.values())), strict=True)
        for name, pod in pods(model.PLACE).items() if places else ():
            answer = answers[name] = self._questions.place(pod)
            if volumes := answer.get("volumes"):
                answer["volumes"] = {
                    key: each and self._manifests.step_name(each) for key, each in volumes.items()
                }
        return answers

    def with_room_for_a_twin(self, states: PodStates) -> Iterator[Stranded]:
        """Yield the unschedulable pods of which a new copy (a twin) would be placed."""
        twins = [self._twin(name) for name in states.suspects]
        for name, answer in zip(states.suspects, self._questions.ask(twins), strict=True):
            if places := answer.get("nodes") or list(answer.get("victims", ())):
                yield Stranded(
                    name, refusal_of(states.pods[name]), f"offered {places[0]}", not answer["nodes"]
                )

    def _twin(self, name: str) -> Object:
        traits = self._inventory.present[name]
        own = {
            "claims": (*traits["claims"], f"{name}-scratch") if traits["ephemeral"] else traits["claims"],
            "cpu": traits["resized"] or traits["cpu"],
            "ephemeral": False,
            "finalizer": False,
        }
        return self._pod(name, traits | own)

    def _pod(self, name: str, traits: Traits) -> Object:
        return {**self._manifests.of(name, traits), "status": None}


def differences(here: Answers, there: Answers) -> Iterator[Difference]:
    for name, answer in here.items():
        other = there[name]
        parts = sorted(each for each in {*answer, *other} if answer.get(each) != other.get(each))
        decisive = [each for each in _DECISIVE if each in parts]
        for part in decisive[:1] or parts:
            yield Difference(name, part, answer.get(part), other.get(part))


def as_text(value: object) -> str:
    return json.dumps(value).replace('"', "") if value or value is False else "none"
