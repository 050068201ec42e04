"""Asks the scheduler where it would place a case's test pods (questions), and compares its answers."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.steps import model
from conformance.steps import traits as table
from conformance.steps.manifests import Manifests, start_time
from conformance.steps.model import Inventory, Step
from conformance.steps.pod_states import PodStates, Stranded
from conformance.steps.traits import Traits
from conformance.world import Answer, Question, World

Answers = Mapping[str, Answer]
"""The scheduler's answer for each test pod, by the pod's name."""
STORAGE = "storage"
"""The key under which a claim's or a volume's phase and binding are compared, as if they were an answer."""
Bank = dict[frozenset[tuple[str, Any]], Question]
"""The test pods that one release's API server has admitted or refused, by their traits."""

_MOST_BANKED = 30_000
# If one of these keys of an answer differs, the others differ as a result, so only the first is reported.
_DECISIVE = ("admitted", "nodes", "best")


class Difference(NamedTuple):
    name: str
    part: str
    """The key of the answer that differs, such as `nodes` or `victims`."""
    here: Any
    there: Any


class Asking:
    def __init__(
        self, world: World, manifests: Manifests, inventory: Inventory, scores: bool, bank: Bank | None
    ) -> None:
        self._world, self._manifests, self._inventory, self._bank = world, manifests, inventory, bank
        self._questions = world.questions(scores=scores)

    def fix_start_times(self) -> None:
        """Give a start time to each bound pod that no kubelet has started."""
        if not any(each.traits.get("priority") for each in self._inventory.questions.values()):
            return
        for pod in filter(objects.bound_node, self._world.history.all(kinds.POD)):
            if "startTime" not in pod["status"]:
                status = {"status": {"startTime": start_time(objects.name(pod))}}
                self._world.client.patch(kinds.POD, self._world.history.key(pod), status, "status")

    def answers(self, places: bool) -> Answers:
        def steps(verb: str) -> list[Step]:
            return [each for each in self._inventory.questions.values() if each.verb == verb]

        answers: dict[str, Answer] = {}
        for verb, put in ((model.ASK, self._questions.ask), (model.SCORE, self._questions.score)):
            own = steps(verb)
            answers |= zip((each.name for each in own), put(list(map(self._question, own))), strict=True)
        for step in steps(model.PLACE) if places else ():
            answer = answers[step.name] = self._questions.place(self._pod(step.name, step.traits))
            if volumes := answer.get("volumes"):
                step_name = self._manifests.step_name
                answer["volumes"] = {key: each and step_name(each) for key, each in volumes.items()}
        return answers

    def with_room_for_a_twin(self, states: PodStates) -> Iterator[Stranded]:
        """Yield each unschedulable pod for which the scheduler would place a new copy (a twin)."""
        twins = []
        for name in states.suspects:
            traits = self._inventory.present[name]
            claims = (*traits["claims"], f"{name}-scratch") if traits["ephemeral"] else traits["claims"]
            own = {"claims": claims, "cpu": traits["resized"] or traits["cpu"]}
            twins.append(self._pod(name, traits | own | {"ephemeral": False, "finalizer": False}))
        for name, answer in zip(states.suspects, self._questions.ask(twins), strict=True):
            if places := answer.get("nodes") or list(answer.get("victims", ())):
                yield Stranded(name, states.refusal(name), f"offered {places[0]}", not answer["nodes"])

    def _question(self, step: Step) -> Question:
        if self._bank is None:
            return self._pod(step.name, step.traits)
        if len(self._bank) > _MOST_BANKED:
            self._bank.clear()
        with suppress(KeyError):
            return self._bank[frozenset(step.items)]
        admitted = self._bank[frozenset(step.items)] = self._questions.admit(
            self._pod(step.name, step.traits)
        )
        return admitted

    def _pod(self, name: str, traits: Traits) -> Object:
        return {**self._manifests.of(name, table.completed(name, traits)), "status": None}


def differences(here: Answers, there: Answers) -> Iterator[Difference]:
    for name in sorted({*here, *there}):
        if (answer := here.get(name, {})) == (other := there.get(name, {})):
            continue
        parts = sorted(each for each in {*answer, *other} if answer.get(each) != other.get(each))
        decisive = [each for each in _DECISIVE if each in parts]
        for part in decisive[:1] or parts:
            yield Difference(name, part, answer.get(part), other.get(part))


def as_text(value: object) -> str:
    return json.dumps(value).replace('"', "") if value or value is False else "none"
