"""Reads known-defects files. docs/known-defects.md gives their format."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PlainValidator, model_validator

from conformance.base.components import KUBE_COMPONENTS
from conformance.base.data import DELIBERATE_CHANGES, KNOWN_DEFECTS, cluster_data
from conformance.base.errors import UsageError
from conformance.base.file_models import (
    NOT_EMPTY,
    FileModel,
    Line,
    Several,
    as_list,
    from_text,
    one_of,
    place_of,
)
from conformance.base.gates import Gates, gate_components, parse_gates
from conformance.base.text_files import TextLoader, read_yaml
from conformance.base.versions import Version
from conformance.results.defects import UNREPORTED, Defect, ReleaseRange

_MOST_MIB = 1
_COMMON_WORDS = "Expected to be, but it was"


def read_defects(*files: Path) -> list[Defect]:
    """Return the `defects` entries of these files, without the intended changes under `changes`."""
    return [each for each in read_entries(*files) if not each.is_deliberate]


def read_with_the_suites(files: Sequence[Path]) -> list[Defect]:
    """Return the `defects` and `changes` entries of these files, followed by those of the suite's files."""
    return read_entries(*files, KNOWN_DEFECTS, DELIBERATE_CHANGES)


def read_entries(*files: Path) -> list[Defect]:
    """Return the `defects` and `changes` entries of these files, each with its id."""
    entries = list(_with_ids([entry for file in files for entry in _read_file(file)]))
    # Two defects must not have one id, since accepting one of them would accept both.
    last = {(_kind(entry), entry.id): entry for entry in entries if entry.summary}
    for entry in entries:
        other = last.get((_kind(entry), entry.id), entry)
        if entry.summary and entry.summary != other.summary:
            raise UsageError(
                f"{entry.place}: The id {entry.id} also names the defect at {other.place}, which has another "
                "summary. Choose another id, or leave out `summary` if both entries describe one defect."
            )
    return entries


def _read_file(file: Path) -> Iterator[Defect]:
    content, root = read_yaml(file, _MOST_MIB, _File.hint, TextLoader)
    for section, entries in _File.of_file(file, content, root):
        for index, entry in enumerate(entries):
            place = place_of(file, root, [section, index])
            yield Defect(**dict(entry), is_deliberate=section == "changes", place=place)


def _with_ids(entries: Sequence[Defect]) -> Iterator[Defect]:
    """Fill in each missing `id`: copy it from an entry with the same summary, or else use a default.

    The default is the entry's scenario, with a digest of its summary if another defect has that scenario too.
    """
    summaries = defaultdict(set)
    ids: dict[tuple[str, str], str] = {}
    for entry in entries:
        summaries[_kind(entry), entry.scenario].add(entry.summary or entry.scenario)
        if entry.id:
            ids.setdefault((_kind(entry), entry.summary or entry.scenario), entry.id)
    for entry in entries:
        summary, default = entry.summary or entry.scenario, entry.scenario
        if len(summaries[_kind(entry), entry.scenario]) > 1:
            default += ":" + hashlib.sha256(summary.encode()).hexdigest()[:6]
        id = entry.id or ids.setdefault((_kind(entry), summary), default)
        yield replace(entry, id=id, earlier_id=default)


def _kind(entry: Defect) -> str:
    """Return the list that an entry belongs to. Each list has its own ids."""
    if entry.is_deliberate:
        return "changes"
    return "autoscaler defects" if entry.of_autoscaler else "Kubernetes defects"


def _version(text: str) -> Version:
    try:
        return Version.parse(text)
    except UsageError as error:
        raise ValueError(f"{error} Write a range as {{from: 1.32.0, fixed: 1.34.2}}.") from None


def _releases(written: object) -> ReleaseRange:
    """Parse one item of `affected`, which is `all`, one version or a span."""
    if not isinstance(written, str):
        return ReleaseRange(**dict(_Span.model_validate(written)))
    if written.strip() == "all":
        return ReleaseRange(None, None)
    only = _version(written)
    if only.suffix:
        # No other build ranks between this one and the same with .0 added.
        return ReleaseRange(only, Version.parse(f"{only}.0"))
    following = only.whole_minor(1) if only.patch is None else replace(only, patch=only.patch + 1)
    return ReleaseRange(only, following)


def _since(written: object) -> tuple[ReleaseRange, ...]:
    """Parse one release, or a list. Each but the newest is a backport, which counts in its own minor."""
    *backports, newest = sorted(
        (_version(str(each).strip()) for each in as_list(written) or [""]), key=lambda each: each.rank
    )
    return (*(ReleaseRange(each, each.whole_minor(1)) for each in backports), ReleaseRange(newest, None))


def _is_autoscaler(program: str) -> bool:
    return one_of(("kubernetes", "cluster-autoscaler"), program.lower()) != "kubernetes"


def _upstream(text: str) -> str:
    if text.lower() == UNREPORTED:
        return UNREPORTED
    if not re.fullmatch(r"https?://\S+", text):
        raise ValueError(f"{text!r} is not a link. Give a link, or write {UNREPORTED}.")
    return text


def _failure_pattern(text: str) -> str:
    if all(word in _COMMON_WORDS for word in re.findall(r"\w+", text)):
        raise ValueError(f"{text!r} would excuse any failure. Copy the start of the failure's message.")
    return text


def _term(section: str) -> PlainValidator:
    return from_text(lambda text: one_of(cluster_data("defect-terms")[section], text.lower()))


def _gate(text: str) -> str:
    gate_components(text)
    return text


def _cure(written: object) -> Gates:
    if isinstance(written, dict):
        written = [f"{gate}={on}" for gate, on in written.items()]
    try:
        return parse_gates(map(str, as_list(written)))
    except UsageError as error:
        raise ValueError(str(error)) from None


class _Span(FileModel, frozen=True):
    first: Annotated[Version | None, from_text(_version)] = Field(None, alias="from")
    fixed: Annotated[Version | None, from_text(_version)] = None

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        ranks = [replace(each, patch=each.patch or 0).rank for each in (self.first, self.fixed) if each]
        if not ranks:
            raise ValueError("This range of releases has no bound. Give `from` or `fixed`, or write all.")
        if self.first and self.fixed and ranks[0] >= ranks[1]:
            raise ValueError(
                f"No release is from {self.first} and before {self.fixed}. `fixed` is the first good release."
            )
        return self


class _Defect(FileModel, frozen=True):
    """An entry under `defects`. Its fields have the same names as in `Defect`."""

    id: Line = ""
    scenario: Annotated[Line, NOT_EMPTY]
    affected: Annotated[Several[Annotated[ReleaseRange, PlainValidator(_releases)]], NOT_EMPTY]
    upstream: Annotated[str, from_text(_upstream)]
    fails: Annotated[Several[Annotated[str, from_text(_failure_pattern)]], NOT_EMPTY]
    intermittent: bool = False
    summary: Line = ""
    of_autoscaler: Annotated[bool, from_text(_is_autoscaler)] = Field(False, alias="program")
    found_as: Several[Line] = ()
    traits: Several[Line] = ()
    effect: Annotated[str, _term("effects")] = ""
    triggers: Several[Annotated[str, _term("triggers")]] = Field((), alias="trigger")
    gates: Several[Annotated[str, from_text(_gate)]] = ()
    component: Annotated[str, from_text(lambda text: one_of(KUBE_COMPONENTS, text.lower()))] = ""
    cure: Annotated[Gates, PlainValidator(_cure)] = Field({})
    workaround: Line = ""


class _Change(FileModel, frozen=True):
    """An entry under `changes`: an intended change in Kubernetes. Its fields are named as in `Defect`."""

    scenario: Annotated[Line, NOT_EMPTY]
    summary: Annotated[Line, NOT_EMPTY]
    affected: Annotated[tuple[ReleaseRange, ...], PlainValidator(_since)] = Field(alias="since")
    upstream: Annotated[str, from_text(_upstream)]
    found_as: Annotated[Several[Line], NOT_EMPTY]
    gate: Annotated[Line, NOT_EMPTY] = ""
    traits: Annotated[Several[Line], NOT_EMPTY] = ()
    up_to: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 0

    @model_validator(mode="after")
    def _check_cause(self) -> Self:
        of_cost = [each.startswith("cost.") for each in self.found_as]
        if any(of_cost) or self.up_to:
            if not (all(of_cost) and self.up_to):
                raise ValueError(
                    "A change of cost has only ids that begin with `cost.` in `found_as`, and in `up_to` the "
                    "most by which they rise. Give both."
                )
        elif not (self.gate or self.traits):
            raise ValueError(
                "This change has no cause, and would excuse any difference. Give `gate` or `traits`."
            )
        return self


class _File(FileModel, frozen=True):
    hint = "A known-defects file begins with `schema: 1`. docs/known-defects.md lists its keys."

    defects: Several[_Defect] = ()
    changes: Several[_Change] = ()
