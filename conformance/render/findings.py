"""Puts each finding of a verdict into words."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from textwrap import shorten
from typing import Any, assert_never

from conformance.base.text import count_of, some_of
from conformance.base.versions import Version
from conformance.compare.cases import Change
from conformance.compare.races import Confirmation
from conformance.render.costs import cost_facts, cost_words
from conformance.render.preflight import HEADLINES, preflight_facts, preflight_words
from conformance.render.rehearsal_findings import advice_of, headline_of, summary_of
from conformance.results.cost import Breach, Unmeasured
from conformance.results.model import FAILING
from conformance.results.rehearsal import Rehearsal, RehearsalFinding
from conformance.verdict.evidence import (
    DeliberateChange,
    GateChange,
    KubeletGroup,
    LostWorkaround,
    MovedWorkload,
    NotRun,
    SearchFinding,
    Section,
    UsedRelease,
    Why,
    Worded,
)
from conformance.verdict.findings import (
    CaseChange,
    ChangedCase,
    Check,
    CostFinding,
    DefectFinding,
    Finding,
    ManifestFinding,
    RedCase,
    RefusedSettings,
    Spared,
    Unchecked,
    Verdict,
)
from conformance.verdict.judging import LEAST_QUESTIONS, can_be_accepted
from conformance.workloads import gaps

_MOST_QUOTED = 200
_NOT_CHECKED = {
    Check.UNFINISHED: "The qualification ended early, or is still going.",
    Check.EVERYTHING: "No case can run with refused settings. Correct them, and qualify again.",
    Check.PREFLIGHT: "The preflight did not finish trying your settings and manifests on {new}.",
    Check.OTHER_MANIFESTS: "The manifests given to --rejudge had no dry run. --step preflight does one.",
    **dict.fromkeys((Check.OLD, Check.GATE_OFF), "The core profile did not run on {old}."),
    **dict.fromkeys((Check.NEW, Check.GATE_ON), "The core profile did not run on {new}."),
    Check.LATER_HOPS: "The hops after the release that refuses your settings were not checked.",
    Check.PATCHES: "The two patches were not compared, since the same release ran in place of both.",
    Check.COVERAGE: "No case ran on {new}.",
    Check.GATES: "Known defects were not judged, since the feature gates of both sides were not read.",
    Check.GATE: "The gate was not flipped under traffic, and its cost was not measured.",
    Check.UPGRADE: "The upgrade and its rollback were not tried.",
    Check.SNAPSHOT: "The schedulers were not asked where your workloads may go.",
    Check.SNAPSHOT_OBJECTS: "The API server refused part of the snapshot, so the answers may be wrong.",
    Check.SNAPSHOT_VERSION: "The snapshot's cluster runs {cluster}, but the upgrade was checked from {old}.",
    Check.REHEARSAL: "The upgrade was not rehearsed to its end on a copy of your cluster.",
    Check.COST: "What the same workloads cost on both sides was not measured.",
    Check.SEARCH: "The search for differences between the two schedulers was not completed.",
    Check.DISTURBANCES: "No case was run with an injected fault.",
}
_CASES_LEFT_OPEN = {
    **dict.fromkeys((Check.OLD, Check.GATE_OFF), "{cases} could not be judged on {old}."),
    **dict.fromkeys((Check.NEW, Check.GATE_ON), "{cases} could not be judged on {new}."),
    Check.COVERAGE: "Fewer than half of the cases work on {new}: {cases} failed, had errors or were skipped.",
    Check.DISTURBANCES: "{cases} could not be judged while faults were injected.",
    Check.REPEATS: "{cases} failed only on {new}, and were not repeated to rule out a race.",
    Check.DEFECTS: "{cases} showed a listed defect only on {new}, and it is not clear whether that is new.",
}
_CAUSES = {
    Why.NO_TIME: "The time ran out. Give more --minutes.",
    Why.TOO_FEW_QUESTIONS: f"The search has to compare at least {LEAST_QUESTIONS} pods. Give more --minutes.",
    Why.NOT_ADJACENT: "Kubernetes supports upgrades of only one minor at a time. Qualify each in turn.",
    Why.ONE_STAND_IN: "Name a --source that has both, or folders of their programs.",
    Why.OTHER_MINOR: "Leave --from out, or accept this id if you qualify the other minors separately.",
    Why.SAME_PROGRAMS: "--from and --to name the same programs.",
    Why.OWN_SCHEDULER: "This step does not support --scheduler-command.",
    Why.NOT_SELECTED: "With --only, that step runs only if --step names it or --cost-only is given.",
    Why.NO_CASE_PASSED: "Faults are injected only into short cases that passed, and there was none.",
    Why.NO_FAULT_FIRED: "No fault fired in the time that was left. See disturbed.log.",
}
_GATE_CHANGES = {
    "default-on": "is now on by default.",
    "default-off": "is now off by default.",
    "locked-on": "is now locked on.",
    "locked-off": "is now locked off.",
    "stable": "is now stable and on by default, and can still be turned off.",
    "deprecated": "is now deprecated, and can still be set.",
    "removed": "is removed, and a component that is given it does not start.",
}
_CASE_CHANGES = {
    CaseChange.ENDS: "True only of the old side: {new.meaning}",
    CaseChange.FLIPS: "{old.outcome} when off, {new.outcome} when on: {new.meaning}",
}
_SPARED = {
    Spared.LOW_SEVERITY: "Its severity is low.",
    Spared.NO_SETTING: "Your scheduler's configuration cannot meet it.",
    Spared.NEW_FEATURE: "It needs a feature that the old release has off.",
    Spared.NOT_NEW: "The old release has it too, with a milder effect.",
}
# The defects that the user cannot meet share one line among the warnings.
_NOT_MET = {
    Spared.NO_WORKLOAD: "The new side has defects that none of your workloads can trigger.",
    Spared.NO_SETTING: "The new side has defects that your scheduler's configuration cannot trigger.",
    Spared.NEW_FEATURE: "The new side has defects in features that the old side has off.",
}
_REPEATED = {
    Confirmation.WORSE: "",
    Confirmation.ALIKE: " So both sides have this race.",
    Confirmation.DIFFERENT: " The old side fails in another way.",
    Confirmation.OPEN: " That difference may be chance.",
}


@dataclass(frozen=True)
class Item:
    """One list item in qualification.html, .md and .json."""

    id: str
    summary: str
    detail: str = ""
    upstream: str = ""
    command: str = ""
    """A command that reproduces the finding."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Further keys of the item in qualification.json."""
    is_only_in_json: bool = False
    can_be_accepted: bool = False
    headline: str = ""
    """A shorter sentence for the top of the page, where the items that have the same one share a line."""
    workloads: Sequence[str] = ()
    """The user's workloads that this line names after the sentence."""


def item_of(finding: Finding, section: Section, verdict: Verdict) -> Item:
    item = _in_words(finding, verdict)
    if section == Section.ACCEPTED:
        reason = verdict.reasons[finding.id]
        return replace(item, detail=f"Your reason: {reason}", facts={"reason": reason}, command="")
    if section == Section.FIXED_DEFECTS:
        return replace(item, detail="", command="")
    if section == Section.BLOCKERS or (section == Section.DOUBTS and can_be_accepted(finding)):
        return replace(item, can_be_accepted=True)
    return item


def _in_words(finding: Finding, verdict: Verdict) -> Item:
    old, new = verdict.evidence.old, verdict.evidence.new
    match finding:
        case Unchecked(id, why, cases):
            summary = (_CASES_LEFT_OPEN if cases else _NOT_CHECKED)[id]
            cluster = verdict.evidence.cluster_version
            summary = summary.format(old=old, new=new, cluster=cluster, cases=count_of(len(cases)))
            if id in (Check.REPEATS, Check.DEFECTS):
                return Item(id, summary, f"{some_of(cases)}. {_why(why)}", facts={"cases": cases})
            return Item(id, summary, _why(why))
        case RefusedSettings() | ManifestFinding() | KubeletGroup():
            summary, detail = preflight_words(finding, verdict.evidence)
            item = Item(finding.id, summary, detail, facts=preflight_facts(finding))
            if isinstance(finding, RefusedSettings):
                return replace(item, headline=f"{summary} {shorten(detail, _MOST_QUOTED)}")
            if isinstance(finding, ManifestFinding) and (headline := HEADLINES.get(finding.objection)):
                return replace(item, headline=headline, workloads=[each.name for each in finding.objects])
            return item
        case RedCase():
            return _of_case(finding, old)
        case DefectFinding():
            return _of_defect(finding, verdict)
        case ChangedCase(id, change, before, after):
            summary = _CASE_CHANGES[change].format(old=before, new=after)
            detail = after.headline if after.skip and change != CaseChange.FLIPS else ""
            return Item(id, summary, detail)
        case SearchFinding(id, summary, steps, upstream, command, known_as):
            if known_as:
                summary = f"The search saw this, which {known_as} explains: {summary}"
                return Item(id, summary, upstream=upstream)
            summary = f"The search saw this, which no listed defect or change explains: {summary}"
            return Item(id, summary, " ".join(steps), upstream, command)
        case MovedWorkload(id, before, after):
            lost, gained = {*before} - {*after}, {*after} - {*before}
            summary = f"{id} loses {count_of(len(lost), 'node')} and gains {len(gained)}."
            if not after:
                summary = f"{id} would fit nowhere. Today it fits on {count_of(len(before), 'node')}."
            item = Item(id, summary, facts={"before": before, "after": after})
            return item if after else replace(item, headline="New pods would fit on no node.", workloads=[id])
        case RehearsalFinding(step, kind, workload, nodes):
            rehearsal = verdict.evidence.rehearsal
            assert isinstance(rehearsal, Rehearsal)
            facts = {"step": step, "kind": kind, "workload": workload, "nodes": nodes}
            item = Item(finding.id, summary_of(finding), advice_of(finding, rehearsal), facts=facts)
            return replace(item, headline=headline_of(finding), workloads=[workload.removeprefix("-/")])
        case CostFinding() | Breach() | Unmeasured():
            summary, detail, headline, workloads = cost_words(finding, verdict.evidence)
            upstream = finding.change.upstream if isinstance(finding, CostFinding) and finding.change else ""
            item = Item(finding.id, summary, detail, upstream, facts=cost_facts(finding, verdict.evidence))
            return replace(item, headline=headline, workloads=workloads)
        case gaps.Gap(gaps.Cause.DEVICES):
            return Item("snapshot", finding.summary)
        case gaps.Gap(gaps.Cause.FITS_NOWHERE):
            return Item(finding.id, finding.summary, "So it is not known whether the upgrade affects it.")
        case gaps.Gap() if finding.source == "rehearsal" or not finding.decides:
            return Item(finding.id, finding.summary)
        case gaps.Gap():
            detail = (
                "So it is not known which defects affect your workloads. Fix the file, or accept this id."
            )
            return Item(finding.id, finding.summary, detail)
        case GateChange(id, change, was_on, is_in_scope):
            was = "" if was_on is None else f" It was {'on' if was_on else 'off'} by default."
            return Item(
                id,
                f"{id} {_GATE_CHANGES[change]}{was}",
                facts={"change": change},
                is_only_in_json=not is_in_scope,
            )
        case LostWorkaround(id, defects):
            summary = f"{new} refuses {id}, the workaround for {len(defects)} of its defects."
            return Item(id, summary, " ".join(f"{each}." for each in defects), facts={"defects": defects})
        case DeliberateChange(id, summary, upstream, is_undone):
            return Item(
                id, f"True only of {old}: {summary}." if is_undone else f"{summary}.", upstream=upstream
            )
        case UsedRelease():
            return _of_stand_in(finding)
        case Worded(id, _, fields):
            own = {name: str(fields.get(name, "")) for name in ("summary", "detail", "upstream", "command")}
            facts = {name: value for name, value in fields.items() if name not in own}
            return Item(id, own["summary"], own["detail"], own["upstream"], own["command"], facts)
    assert_never(finding)


def _of_stand_in(release: UsedRelease) -> Item:
    summary, detail = f"Upstream {release.id} ran in place of {release.stands_in_for}", ""
    if (upstream := str(Version.parse(release.stands_in_for).upstream)) != release.stands_in_for:
        summary += ", without the vendor's flags, feature gates, scheduler configuration and patches"
        detail = "A managed control plane hides those. Give any that you know, as in --feature-gates."
    if upstream != release.id:
        detail += f" The listed defects are those of {upstream}; other differences from it were not seen."
    facts = {"asked": release.stands_in_for, "ran": release.id}
    return Item("stand-in", f"{summary}.", detail.strip(), facts=facts)


def _why(not_run: NotRun) -> str:
    return not_run.message or _CAUSES.get(not_run.cause, "")


def _of_case(finding: RedCase, old: str) -> Item:
    case, repeats = finding.case, finding.repeats
    if case.outcome not in FAILING:
        detail = _CAUSES[Why.NO_TIME] if case.is_unfinished else case.headline
        return Item(finding.id, f"This could not be checked: {case.meaning}", detail, command=case.rerun)
    comparison = ""
    if repeats:
        here, there = (f"{each.shown} of {each.judged}" for each in (repeats.suspected, repeats.other))
        comparison = f"Repeated, it failed {here} times, against {there} on {old}."
        comparison += _REPEATED[repeats.confirmation]
    elif finding.change == Change.REGRESSED:
        comparison = f"On {old} the case is skipped, or fails less often."
    elif finding.change == Change.STILL_RED:
        comparison = "It fails on both sides, and is not a listed defect."
    elif finding.change == Change.FAILS_DIFFERENTLY:
        comparison = f"On {old} it fails in another way."
    detail = f"{case.headline} {comparison}".strip()
    return Item(finding.id, f"This check failed: {case.meaning}", detail, command=case.rerun)


def _of_defect(finding: DefectFinding, verdict: Verdict) -> Item:
    note, affected = finding.listing.note, finding.workloads
    sentences, files = [note.advice], verdict.workloads.files_of(affected or ())
    headline, hit = f"{note.summary}.", affected or []
    if finding.spared == Spared.NO_WORKLOAD and verdict.workloads.gaps:
        headline = "The new side has defects that only the unread part of your input could trigger."
    elif finding.spared in _NOT_MET:
        headline, hit = _NOT_MET[finding.spared], []
    elif finding.spared:
        headline += f" {_SPARED[finding.spared]}"
    elif affected is None and len(verdict.workloads):
        headline += " It may affect any workload."
    if finding.spared in _SPARED:
        sentences.append(_SPARED[finding.spared])
    if affected:
        named = [f"{name} ({', '.join(files[name])})" if name in files else name for name in affected]
        sentences.append(f"It can affect these of your workloads: {some_of(named)}.")
    elif verdict.workloads.gaps:
        sentences.append("Part of your input was not read, so it is not known whether it affects you.")
    elif len(verdict.workloads) and affected is None:
        sentences.append("Manifests do not show which workloads it affects.")
    elif len(verdict.workloads):
        sentences.append(f"None of your workloads has that trigger ({len(verdict.workloads)} were read).")
    in_item = ("id", "summary", "upstream", "advice")
    facts = {name: value for name, value in asdict(note).items() if name not in in_item}
    facts |= {
        "shown": bool(finding.shown_by),
        "workloads": affected,
        "files": files,
        "spared": finding.spared,
    }
    command = finding.shown_by.rerun if finding.shown_by else ""
    return Item(
        finding.id,
        f"{note.summary}.",
        " ".join(sentences),
        note.upstream,
        command,
        facts,
        headline=headline,
        workloads=hit,
    )
