"""A replay file: the steps of a finding, and what they showed where."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.base.errors import UsageError, did_you_mean
from conformance.base.gates import ETCD, KUBE_COMPONENTS
from conformance.explore.symptoms import CRASH, INVARIANT, KINDS, STRANDED
from conformance.history.invariants import INVARIANTS
from conformance.report.reading import read_json
from conformance.world.play.steps import VERBS, Inventory, Step, Steps
from conformance.world.play.things import POD, kind_of

SCHEMA = 1

_LARGEST = 2**20
_MOST_STEPS = 100
_MEND = "Name a replay.json that `conformance explore` wrote."


@dataclass(frozen=True)
class Replay:
    kind: str
    subject: str
    """The pod that was stranded, the invariant that broke or the component that crashed."""
    steps: Steps
    summary: str = ""
    version: str = ""
    source: str = ""
    feature_gates: str = ""

    def as_text(self) -> str:
        """A step a line, so that it is easy to read and to edit."""
        fields = {"schema": SCHEMA, **{key: value for key, value in vars(self).items() if key != "steps"}}
        head = "".join(f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in fields.items())
        steps = ",\n".join(f"  {json.dumps({step.verb: step.name, **step.traits})}" for step in self.steps)
        return f'{{\n{head} "steps": [\n{steps}\n ]\n}}\n'


_TEXTS = ("kind", "subject", "summary", "version", "source", "feature_gates")


def read_replay(file: Path) -> Replay:
    content = read_json(file, _LARGEST, _MEND)
    if not isinstance(content, dict) or not content.keys() >= {"schema", "kind", "subject", "steps"}:
        raise UsageError(f"{file} is not a replay file, which has schema, kind, subject and steps. {_MEND}")
    if str(content["schema"]) != str(SCHEMA):
        raise UsageError(
            f"{file} has schema {content['schema']!r}, and this release reads schema {SCHEMA}. "
            "Use the release of the suite that wrote it, or a later one."
        )
    for key in content.keys() - {"schema", "steps"}:
        if key not in _TEXTS:
            raise UsageError(f"{file}: There is no key {key!r}.{did_you_mean(key, _TEXTS)}")
        if not isinstance(content[key], str):
            raise UsageError(f"{file}: {key} is {content[key]!r}. Write text, in quotes.")
    texts = {key: content[key].strip() for key in _TEXTS if key in content}
    if texts["kind"] not in KINDS:
        raise UsageError(f"{file}: kind is {texts['kind']!r}. Write one of {', '.join(KINDS)}.")
    replay = Replay(steps=_steps(file, content["steps"]), **texts)
    # A subject that cannot show would make every replay pass.
    subjects = {
        STRANDED: [step.name for step in replay.steps if kind_of(step.name) == POD],
        INVARIANT: [each.name for each in INVARIANTS],
        CRASH: [ETCD, *KUBE_COMPONENTS],
    }[replay.kind]
    if replay.subject not in subjects:
        hint = did_you_mean(replay.subject, subjects) or " Create that pod in a step."
        raise UsageError(f"{file}: subject {replay.subject!r} can give no {replay.kind} finding here.{hint}")
    return replay


def _steps(file: Path, written: Any) -> Steps:
    if not isinstance(written, list) or not 0 < len(written) <= _MOST_STEPS:
        raise UsageError(f"{file}: steps must be a list of 1 to {_MOST_STEPS} steps. {_MEND}")
    inventory, steps = Inventory(), []
    for number, each in enumerate(written, 1):
        try:
            steps.append(_step(each))
            inventory.apply(steps[-1])
        except UsageError as error:
            raise UsageError(f"{file}: step {number}: {error}") from None
    return tuple(steps)


def _step(written: Any) -> Step:
    verbs = [verb for verb in VERBS if verb in written] if isinstance(written, dict) else []
    if len(verbs) != 1:
        raise UsageError(f'A step is like {{"create": "node-1"}}, with just one of {", ".join(VERBS)}.')
    traits = dict(written)
    return Step.of(verbs[0], traits.pop(verbs[0]), **traits)
