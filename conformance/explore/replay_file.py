"""Reads and writes replay.json: the steps that reproduce a finding, and the release and gates to use."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from conformance.base.components import ETCD, KUBE_COMPONENTS
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.file_models import SCHEMA, FileModel
from conformance.base.text_files import read_json
from conformance.explore.options import DIFFERS, ORACLES, STALE, STRANDED, UNSETTLED
from conformance.explore.symptoms import CRASH, INVARIANT, PARTS
from conformance.history.invariants import INVARIANTS
from conformance.steps.model import VERBS, Inventory, Step
from conformance.steps.storage_state import CAUSES
from conformance.steps.traits import CLAIM, POD, VOLUME, kind_of

_MOST_MIB, _MOST_STEPS, _MOST_REPLAYS = 1, 300, 100
_OPTIONAL = {"part", "oracle", "against", "against_feature_gates", "replays"}


def _step(written: Any) -> Step:
    if isinstance(written, Step):
        return written
    verbs = [verb for verb in VERBS if verb in written] if isinstance(written, dict) else []
    if len(verbs) != 1:
        raise ValueError(f'A step is like {{"create": "node-1"}}, with just one of {", ".join(VERBS)}.')
    traits = dict(written)
    return Step.of(verbs[0], traits.pop(verbs[0]), **traits)


class Replay(FileModel, frozen=True, str_strip_whitespace=True):
    """The steps that reproduce one finding of `explore`, for `explore --replay`.

    It does not hold the user's own configuration, so give those options again.
    """

    hint = "Name a replay.json that `conformance explore` wrote."

    kind: str
    """The kind of finding, as in findings.json."""
    subject: str
    """The name of the affected pod, claim or volume, the broken invariant or the crashed component."""
    steps: tuple[Annotated[Step, PlainValidator(_step)], ...] = Field(min_length=1, max_length=_MOST_STEPS)
    """Each step has a verb with the name of an object, and then that object's traits, as in `{"create":
    "node-2", "zone": "b"}`. conformance/steps/traits.py lists the traits."""
    summary: str = ""
    """The finding in words."""
    version: str = ""
    """The release to run. This and the other keys that are named like options apply unless the command line
    has that option."""
    source: str = ""
    """The value for --source."""
    feature_gates: str = ""
    """The value for --feature-gates."""
    part: str = ""
    """The key of the scheduler's answer that differs, such as `nodes`, or what a controller left undone."""
    oracle: str = ""
    """The check (--oracle) that was running when an invariant broke or a component crashed."""
    against: str = ""
    """The value for --against."""
    against_feature_gates: str = ""
    """The value for --against-feature-gates."""
    replays: int = Field(1, ge=1, le=_MOST_REPLAYS)
    """How many times the steps are run, which is more than once for a race."""

    def as_text(self) -> str:
        """Return the file's JSON with one step on each line, so that it is easy to read and to edit."""
        fields = {"schema": SCHEMA, **self.model_dump(exclude={"steps", *_OPTIONAL})}
        fields |= self.model_dump(include=_OPTIONAL, exclude_defaults=True)
        head = "".join(f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in fields.items())
        steps = ",\n".join(f"  {json.dumps({step.verb: step.name, **step.traits})}" for step in self.steps)
        return f'{{\n{head} "steps": [\n{steps}\n ]\n}}\n'


def read_replay(file: Path, own_invariants: Sequence[str] = ()) -> Replay:
    replay = Replay.of_file(file, read_json(file, _MOST_MIB, Replay.hint))
    inventory = Inventory()
    for number, step in enumerate(replay.steps, 1):
        try:
            inventory.apply(step)
        except UsageError as error:
            raise UsageError(f"{file}: step {number}: {error}") from None
    # Refuse a finding that these steps can never show, since every replay of it would pass.
    questions = [step.name for step in replay.steps if step.is_question]
    storage = [step.name for step in replay.steps if kind_of(step.name) in (CLAIM, VOLUME)]
    storage += (f"{step.name}-scratch" for step in replay.steps if step.traits.get("ephemeral"))
    storage += [f"the volume made for {each}" for each in storage]
    subjects = {
        DIFFERS: [*questions, *storage],
        STALE: questions,
        UNSETTLED: storage,
        STRANDED: [step.name for step in replay.steps if kind_of(step.name) == POD],
        INVARIANT: [*(each.name for each in INVARIANTS), *own_invariants],
        CRASH: [ETCD, *KUBE_COMPONENTS],
    }
    if replay.kind not in subjects:
        raise UsageError(f"{file}: kind is {replay.kind!r}. Write one of {', '.join(subjects)}.")
    if replay.oracle and replay.oracle not in ORACLES:
        raise UsageError(f"{file}: oracle is {replay.oracle!r}. Write one of {', '.join(ORACLES)}.")
    parts = CAUSES if replay.kind == UNSETTLED else PARTS if replay.kind in (DIFFERS, STALE) else ()
    if replay.part and replay.part not in parts:
        hint = did_you_mean(replay.part, parts) or " Leave it out."
        raise UsageError(f"{file}: a {replay.kind} finding has no part {replay.part!r}.{hint}")
    if replay.subject not in subjects[replay.kind]:
        hint = did_you_mean(replay.subject, subjects[replay.kind]) or " Create that pod in a step."
        raise UsageError(f"{file}: subject {replay.subject!r} can give no {replay.kind} finding here.{hint}")
    return replay
