"""The verdict: a pure function of the evidence, the user's workloads and what the user accepts."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from conformance.base.errors import UsageError
from conformance.base.ids import is_match
from conformance.base.versions import Version
from conformance.compare.races import Confirmation, Suspect
from conformance.results.cost import Hitch, Unmeasured
from conformance.results.rehearsal import Rehearsal
from conformance.verdict import cases
from conformance.verdict.costs import judge_cost
from conformance.verdict.defects import judge_defects, suspected_defects
from conformance.verdict.evidence import (
    OF_A_GATE,
    Evidence,
    KubeletGroup,
    NotRun,
    QualifyStep,
    SearchFinding,
    SearchResult,
    Section,
    SnapshotAnswers,
    UsedRelease,
    Why,
    Worded,
)
from conformance.verdict.findings import (
    Check,
    CostFinding,
    DefectFinding,
    Finding,
    Judged,
    ManifestFinding,
    RedCase,
    Unchecked,
    Verdict,
)
from conformance.verdict.hops import joined
from conformance.verdict.patches import recommend
from conformance.verdict.preflight import judge_preflight
from conformance.workloads import gaps
from conformance.workloads.matching import Workloads

LEAST_QUESTIONS = 300


def verdict(evidence: Evidence, workloads: Workloads, accepted: Mapping[str, str]) -> Verdict:
    """Judge a qualification. `accepted` maps each id or pattern of --accepted to the user's reason."""
    if evidence.hops:
        hops = [
            replace(each, early_end=evidence.early_end, fail_on=evidence.fail_on) for each in evidence.hops
        ]
        hops[0] = replace(hops[0], cluster_version=evidence.cluster_version)
        return joined(evidence, [verdict(each, workloads, accepted) for each in hops])
    findings: dict[Section, list[Finding]] = {section: [] for section in Section}
    reasons, used = {}, set()
    for section, finding in _judged(evidence, workloads):
        is_waivable = section == Section.BLOCKERS or (section == Section.DOUBTS and can_be_accepted(finding))
        if is_waivable and (patterns := _accepting(finding, accepted)):
            section, reasons[finding.id] = Section.ACCEPTED, accepted[patterns[0]]
            used.update(patterns)
        findings[section].append(finding)
    unused = [each for each in accepted if each not in used]
    patch = recommend(evidence, workloads, findings[Section.BLOCKERS], partial(_accepting, accepted=accepted))
    return Verdict(evidence, workloads, findings, reasons, unused, recommended=patch)


def _accepting(finding: Finding, accepted: Mapping[str, str]) -> list[str]:
    ids = [finding.id, finding.listing.earlier_id] if isinstance(finding, DefectFinding) else [finding.id]
    return [each for each in accepted if any(is_match(id, each) for id in ids)]


def can_be_accepted(doubt: Finding) -> bool:
    """Return whether --accepted may waive this: a possible race or unread input, but no missing check."""
    if isinstance(doubt, RedCase):
        return doubt.change is not None
    if isinstance(doubt, Worded) and doubt.id not in (*Check, "cases"):
        return doubt.id.partition("[")[0] not in OF_A_GATE
    if isinstance(doubt, Unmeasured):
        return doubt.hitch == Hitch.FAILED
    is_of_snapshot = doubt.id in (Check.SNAPSHOT_OBJECTS, Check.SNAPSHOT_VERSION)
    return is_of_snapshot or isinstance(
        doubt, SearchFinding | KubeletGroup | ManifestFinding | CostFinding | gaps.Gap
    )


def suspects(evidence: Evidence) -> list[Suspect]:
    """Return the cases of the core profile that have to be repeated, the most important first."""
    failures = cases.suspected_failures(cases.core_pair(evidence))
    return [*failures, *suspected_defects(evidence).values(), *cases.suspected_fixes(evidence)]


def _judged(evidence: Evidence, workloads: Workloads) -> Iterator[Judged]:
    if evidence.worded is not None:
        yield from ((each.section, each) for each in evidence.worded)
        return
    if evidence.early_end:
        yield Section.DOUBTS, Unchecked(Check.UNFINISHED, evidence.early_end)
    yield from _of_stand_ins(evidence.releases)
    yield from _of_cluster_version(evidence)
    yield from ((Section.GATES, each) for each in evidence.gates)
    for section in (Section.LOST_CURES, Section.WARNINGS):
        yield from ((section, each) for each in evidence.lost_workarounds)
    yield from ((Section.CHANGES, each) for each in evidence.deliberate_changes)
    yield from judge_preflight(evidence)
    if isinstance(evidence.preflight, NotRun):
        yield Section.DOUBTS, Unchecked(Check.PREFLIGHT, evidence.preflight)
    if workloads.has_later_manifests:
        yield Section.WARNINGS, Unchecked(Check.OTHER_MANIFESTS, NotRun(Why.SKIPPED))
    if evidence.refusal:
        yield Section.DOUBTS, Unchecked(Check.EVERYTHING, NotRun(Why.REFUSED))
        return
    if evidence.asks_for(QualifyStep.SCENARIOS):
        yield from _of_core_profile(evidence, workloads)
    elif evidence.asks_for(QualifyStep.PREFLIGHT):
        yield from judge_defects(evidence, workloads)
    yield from ((Section.DOUBTS, gap) for gap in workloads.gaps)
    if evidence.asks_for(QualifyStep.UPGRADE):
        yield from _of_lifecycle(evidence)
    if evidence.snapshot:
        yield from _of_snapshot(evidence.snapshot)
    if evidence.rehearsal:
        yield from _of_rehearsal(evidence.rehearsal)
    yield from _of_copies(evidence, workloads)
    yield from judge_cost(evidence)
    if evidence.search:
        yield from _of_search(evidence.search)
    if isinstance(evidence.disturbed, NotRun):
        # By default this step only fills the time that is left.
        section = Section.DOUBTS if QualifyStep.DISTURB in evidence.steps else Section.NOT_CHECKED
        yield section, Unchecked(Check.DISTURBANCES, evidence.disturbed)
    elif evidence.disturbed and QualifyStep.DISTURB in evidence.steps:
        yield from cases.judge_run(Check.DISTURBANCES, evidence.disturbed)
    yield from cases.judge_failures(cases.disturbed_pair(evidence), evidence)


def _of_stand_ins(releases: list[UsedRelease]) -> Iterator[Judged]:
    yield from ((Section.WARNINGS, each) for each in releases if each.stands_in_for)
    meant = {Version.parse(each.stands_in_for or each.id).upstream for each in releases}
    if len(meant) > len({each.id for each in releases}):
        yield Section.DOUBTS, Unchecked(Check.PATCHES, NotRun(Why.ONE_STAND_IN))


def _of_cluster_version(evidence: Evidence) -> Iterator[Judged]:
    # A snapshot may record no version, or any text in place of one.
    with suppress(UsageError):
        minor = Version.parse(evidence.cluster_version).whole_minor()
        if evidence.releases and Version.parse(evidence.releases[0].id).whole_minor() != minor:
            yield Section.DOUBTS, Unchecked(Check.SNAPSHOT_VERSION, NotRun(Why.OTHER_MINOR))


def _of_core_profile(evidence: Evidence, workloads: Workloads) -> Iterator[Judged]:
    yield from cases.judge_run(Check.GATE_ON if evidence.gate else Check.NEW, evidence.after)
    yield from cases.judge_run(Check.GATE_OFF if evidence.gate else Check.OLD, evidence.before)
    if isinstance(evidence.after, NotRun):
        # The preflight has already looked at the list of known defects.
        if not isinstance(evidence.defects, NotRun):
            yield from judge_defects(evidence, workloads)
        return
    pair = cases.core_pair(evidence)
    yield from cases.judge_coverage(evidence.after)
    yield from cases.judge_failures(pair, evidence)
    yield from judge_defects(evidence, workloads)
    if evidence.gate:
        confirmed = {
            name for name, each in evidence.repeats.items() if each.confirmation == Confirmation.WORSE
        }
        changes = cases.changes_by_gate(pair, {each.name for each in suspects(evidence)} - confirmed)
    else:
        changes = cases.changes_between_releases(pair)
    yield from ((Section.CHANGES, each) for each in changes)


def _of_lifecycle(evidence: Evidence) -> Iterator[Judged]:
    report, check = evidence.lifecycle, Check.GATE if evidence.gate else Check.UPGRADE
    if isinstance(report, NotRun):
        section = Section.NOT_CHECKED if report.cause == Why.SAME_PROGRAMS else Section.DOUBTS
        yield section, Unchecked(check, report)
        return
    groups = [report.cases_of(scenario) for scenario in OF_A_GATE] if evidence.gate else [report.scenarios]
    for group in groups:
        if group:
            yield from cases.judge_lifecycle(group)
        else:
            yield Section.DOUBTS, Unchecked(check, NotRun(Why.SKIPPED))


def _of_snapshot(answers: SnapshotAnswers | NotRun) -> Iterator[Judged]:
    if isinstance(answers, NotRun):
        yield Section.DOUBTS, Unchecked(Check.SNAPSHOT, answers)
        return
    for workload in answers.moved:
        yield Section.CHANGES if workload.after else Section.BLOCKERS, workload


def _of_rehearsal(rehearsal: Rehearsal | NotRun) -> Iterator[Judged]:
    if isinstance(rehearsal, NotRun):
        yield Section.DOUBTS, Unchecked(Check.REHEARSAL, rehearsal)
        return
    for finding in rehearsal.findings:
        yield Section.BLOCKERS if finding.blocks else Section.WARNINGS, finding
    if rehearsal.unfinished or rehearsal.error:
        yield Section.DOUBTS, Unchecked(Check.REHEARSAL, NotRun(Why.UNFINISHED, rehearsal.error))


def _of_copies(evidence: Evidence, workloads: Workloads) -> Iterator[Judged]:
    """Judge the gaps of the steps that load the snapshot. Each counts once, though several steps find it."""
    steps = (evidence.snapshot, evidence.rehearsal)
    found = {gap.id: gap for each in steps if each and not isinstance(each, NotRun) for gap in each.gaps}
    for gap in workloads.gaps:
        found.pop(gap.id, None)
    for gap in found.values():
        if gap.cause != gaps.Cause.REFUSED:
            yield Section.DOUBTS if gap.decides else Section.NOT_CHECKED, gap
    if refusals := [gap.summary for gap in found.values() if gap.cause == gaps.Cause.REFUSED]:
        yield Section.DOUBTS, Unchecked(Check.SNAPSHOT_OBJECTS, NotRun(Why.REFUSED, " ".join(refusals)))


def _of_search(search: SearchResult | NotRun) -> Iterator[Judged]:
    if isinstance(search, NotRun):
        section = Section.NOT_CHECKED if search.cause == Why.OWN_SCHEDULER else Section.DOUBTS
        yield section, Unchecked(Check.SEARCH, search)
        return
    for each in search.findings:
        if each.known_as:
            yield Section.CHANGES, each
        else:
            yield cases.SECTION_OF[each.repeats.confirmation] if each.repeats else Section.BLOCKERS, each
    if not search.is_complete:
        yield Section.DOUBTS, Unchecked(Check.SEARCH, NotRun(Why.NO_TIME))
    elif search.questions < LEAST_QUESTIONS:
        yield Section.DOUBTS, Unchecked(Check.SEARCH, NotRun(Why.TOO_FEW_QUESTIONS))
