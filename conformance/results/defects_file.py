"""Reads known-defects files."""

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
    """A bug, which turns one failure of a case into the outcome `known-defect`.

    ```yaml
    schema: 1
    defects:
      - id: acme.capacity-rounded-down
        scenario: capacity.exact-fit
        summary: Our scheduler build rounds capacity down
        affected: {from: 1.34.0, fixed: 1.34.5}
        upstream: https://issues.example.com/123
        fails: Expected pod * to be accepted by node-2, but it was refused
    ```
    """

    id: Line = ""
    """The name by which --accepted knows the defect. Entries that share it count as one defect. The default
    is the id of the other entries with this summary, or else the first one's `scenario`, with a digest of the
    summary if another defect has that scenario too. Give an id if you may reword the summary."""
    scenario: Annotated[Line, NOT_EMPTY]
    """A scenario's id, with or without parameters, or a pattern as for --only. It may end in the `@POINT` of
    a --disturb case. An entry that matches no scenario gives a warning. It is an error if the whole suite is
    loaded and has that area, which is the part of an id before the dot."""
    affected: Annotated[Several[Annotated[ReleaseRange, PlainValidator(_releases)]], NOT_EMPTY]
    """`all`, a version such as `1.34` or `1.34.3`, a range `{from: A, fixed: B}`, or a list of these. B is
    the first good release, and one of the bounds may be left out. `1.38.0-rc.1` and `1.38.0+vendor.2` count
    as 1.38.0, unless a bound has a suffix too."""
    upstream: Annotated[str, from_text(_upstream)]
    """A link, which reports show on every release, or `unreported`."""
    fails: Annotated[Several[Annotated[str, from_text(_failure_pattern)]], NOT_EMPTY]
    """How the failure's message begins, with `*` for any text, or a list of such beginnings. Copy enough from
    the report to tell this bug from other failures. A duration such as `after 20.0 s` matches any duration,
    and the former words `witness` and `played` match `sentinel` and `fake`. Write real nodes as `node-1`,
    `node-2` and so on, in the order in which the scenario leased them. To match a broken invariant, spell out
    its name or its demand, as in `*(invariant no-component-crashed)` or `Expected kube-scheduler to keep
    running`."""
    intermittent: bool = False
    """`true` for a race. A case that passes is then `passed`, and not `fixed`."""
    summary: Line = ""
    """One line for the report. Entries with one id must have the same summary, or leave it out."""
    of_autoscaler: Annotated[bool, from_text(_is_autoscaler)] = Field(False, alias="program")
    """`kubernetes`, which is the default, or `cluster-autoscaler` if `affected` has the autoscaler's
    versions. A build of the autoscaler that has no version matches only `all`."""
    found_as: Several[Line] = ()
    """The ids under which `explore` finds the defect, with `*` for any text. They must spell out the broken
    invariant or the crashed component, if there is one. Only a crash is matched by its id alone, and other
    findings need `traits` too. A defect explains a difference if just one of the two releases has it."""
    traits: Several[Line] = ()
    """A finding matches only if its shrunk case has all of these. Write them as findings.json does, as in
    `pod.port`, `question.operator=NotIn`, `pod.anti_affinity=several`, `node.volume_limit=none` (taken away),
    `node.delete`, `pod.matches_itself` (by its affinity), `question.best_effort`, `attachment.in_use` (by a
    pod on its node) or `attachment.left_over`. `*` stands for any text, and `a or b` for either."""
    effect: Annotated[str, _term("effects")] = ""
    """A name from clusters/defect-terms.yaml, such as `stall` or `crash`. It gives the report's words, the
    severity, and how long the harm lasts. In `qualify`, a new defect with no effect counts as severe enough
    to block."""
    triggers: Several[Annotated[str, _term("triggers")]] = Field((), alias="trigger")
    """One or more names from clusters/defect-terms.yaml, such as `anti-affinity`. The defect needs all of
    them, and `qualify` looks for them in the user's workloads."""
    gates: Several[Annotated[str, from_text(_gate)]] = ()
    """The feature gates that must be on. The suite adds the gate behind each trigger. If `scenario` is not a
    pattern, it also adds the gates and controllers that the scenario turns on. A report says that the defect
    cannot occur if one of them is off."""
    component: Annotated[str, from_text(lambda text: one_of(KUBE_COMPONENTS, text.lower()))] = ""
    """The program that has the defect: `kube-apiserver`, `kube-controller-manager` or `kube-scheduler`. The
    gates count in that program, unless one is written as `kube-apiserver:Name`. With neither, a gate that the
    scheduler reads counts there, and any other gate is off only if it is off in all three programs."""
    cure: Annotated[Gates, PlainValidator(_cure)] = Field({})
    """The gate settings that avoid the defect, as in `SchedulerQueueingHints=false`. Reports offer them on
    the releases that accept them."""
    workaround: Line = ""
    """Any other workaround, in words."""


class _Change(FileModel, frozen=True):
    """An intended change in Kubernetes, which explains a difference or a rise in cost.

    An entry for a difference needs `gate`, `traits` or both. An entry for a cost needs `up_to`. It counts
    when an upgrade reaches `since`, and when its `gate` is qualified.

    ```yaml
    changes:
      - scenario: filter.pod-level-requests-are-counted
        summary: Pod-level requests count by default
        since: 1.34.0
        upstream: https://github.com/kubernetes/enhancements/issues/2837
        found_as: differs.*
        gate: PodLevelResources
        traits: "*.pod_cpu"
      - scenario: scale.nomination-writes
        summary: A pod that waits for its volumes is nominated, which takes a write
        since: 1.35.0
        upstream: https://github.com/kubernetes/enhancements/issues/5278
        gate: NominatedNodeNameForExpectation
        found_as: cost.*:kube-scheduler:requests:PATCH:pods/status
        up_to: 1.1
    ```
    """

    scenario: Annotated[Line, NOT_EMPTY]
    """A scenario that shows the change."""
    summary: Annotated[Line, NOT_EMPTY]
    """One line for the report."""
    affected: Annotated[tuple[ReleaseRange, ...], PlainValidator(_since)] = Field(alias="since")
    """The first release with the change. If it was backported, list the first release of each minor."""
    upstream: Annotated[str, from_text(_upstream)]
    """A link, or `unreported`."""
    found_as: Annotated[Several[Line], NOT_EMPTY]
    """The ids of the findings, with `*` for any text. For a cost, all of them begin with `cost.`."""
    gate: Annotated[Line, NOT_EMPTY] = ""
    """The shrunk case runs again with this gate set alike on both sides, and the difference must go away. The
    entry also explains a comparison of this gate's two states."""
    traits: Annotated[Several[Line], NOT_EMPTY] = ()
    """As for a defect."""
    up_to: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 0
    """The largest rise that the entry explains. It is in percent for `cpu`, `allocations` and `attempts`, and
    otherwise an amount for each pod."""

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
    """A YAML file for --known-defects, whose entries are added to the suite's. The option can be repeated."""

    hint = "A known-defects file begins with `schema: 1`. docs/generated/formats.md lists its keys."

    defects: Several[_Defect] = ()
    """The suite's own are in clusters/known-defects.yaml."""
    changes: Several[_Change] = ()
    """The suite's own are in clusters/deliberate-changes.yaml."""
