"""The sentences that explain a run's verdict and what to do, for the terminal, summary.md and report.html."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from conformance.base.errors import UsageError
from conformance.base.text import count_of
from conformance.base.versions import Version, reports_progress
from conformance.binaries.choosing import DEFAULT_SOURCE
from conformance.results.model import FAKE, REAL, CaseResult, DefectNote, ExitCode, Outcome, Report

SETTINGS_TITLES = {
    "taken": "Your settings that applied",
    "replaced": "Your settings that were replaced, since they are specific to one machine",
}

_MOST_NAMED = 10
_TO_DO = {
    Outcome.FAILED: "Kubernetes did not behave as expected in {}. Read the failure, and confirm it with the "
    "rerun command. Then report the bug, or list it in a file for `--known-defects`.",
    Outcome.FLAKY: "Repeated runs gave different outcomes in {}. Look for a race in the bundle (the "
    "folder of evidence), which comes from a run that did not pass.",
    Outcome.ERROR: "{} could not be set up or judged, which says nothing about Kubernetes. Fix the cause "
    "and run again. `conformance doctor` checks this machine.",
    Outcome.KNOWN_DEFECT: "{} showed a bug that this release is known to have. The list of known defects "
    "says what each does, and what triggers it.",
    Outcome.FIXED: "{} passed although a bug is listed for this release. Check its known-defects entry.",
}


def not_checked(configuration: Mapping[str, Any]) -> Iterator[str]:
    """Yield a sentence for each feature that the user's settings turn off, and each setting left out."""
    yield from (f"{line}. No case that needs it was run." for line in configuration["turned_off"])
    yield from (f"{line}." for line in configuration["left_out"])


def of_old_etcd(report: Report) -> Iterator[str]:
    """Yield a warning for each etcd that is too old for streamed lists and consistent reads from cache."""
    for version in report.etcd_versions:
        # A stored report may have any text in place of a version.
        with suppress(UsageError):
            if not reports_progress(Version.parse(version)):
                yield (
                    "Streamed lists and consistent reads from the API server's cache were not tested: "
                    f"with etcd {version} they are off. See docs/reference.md."
                )


def caveats(report: Report, may_go_on: bool = False) -> Iterator[str]:
    """Yield warnings that the outcome counts do not show. With `may_go_on`, the run may not have ended."""
    for line in not_checked({field: report.configured(field) for field in ("turned_off", "left_out")}):
        yield f"Not checked: {line}"
    yield from of_old_etcd(report)
    if report.mixed_programs:
        yield (
            f"The programs have different versions: {report.mixed_programs}. Cases and known defects were "
            "chosen by the scheduler's version."
        )
    if report.unfinished:
        yield (
            f"The run was interrupted{', or is still going' if may_go_on else ''}: {len(report.unfinished)} "
            f"of {count_of(len(report.scenarios))} did not finish. Run it again."
        )
    if report.plugins:
        yield f"This covers only the cases that --plugin selected for {', '.join(report.plugins)}."
    if shard := report.shard:
        yield (
            f"This is shard {shard['index']}/{shard['count']}: {len(report.undisturbed)} of "
            f"{count_of(shard['cases'])}. `conformance merge` gives the whole verdict."
        )
    if repeats := {sum(case.runs.values()) for case in report.scenarios if case.runs}:
        yield f"Each case ran {'up to ' if len(repeats) > 1 else ''}{count_of(max(repeats), 'time')}."
    if without := report.flips_without_gate:
        programs = sorted({program for each in without.values() for program in each})
        cases = sorted({case for case, _ in without})
        named = ", ".join(cases[:_MOST_NAMED]) + (" and more" if len(cases) > _MOST_NAMED else "")
        yield (
            f"Not compared, since {', '.join(programs)} could not run with {report.flipped_gate} set as "
            f"--flip-gate asked: {named}."
        )
    if counts := report.disturbance:
        yield (
            f"The cases that passed have {count_of(counts['points'], 'point')} at which a fault can be "
            f"injected. {counts['tried']} were tried, and the fault fired at {counts['fired']}."
        )
    if report.exit_code == ExitCode.USAGE and counts:
        yield "No fault fired, so fault handling was not tested. Select passing cases that reach a fault."
    elif report.exit_code == ExitCode.USAGE:
        yield "Every selected case was skipped, so none of them was tested."
    elif tripped := [outcome for outcome in report.fail_on if report.counts[outcome]]:
        yield f"The run fails because --fail-on or --strict names {' and '.join(tripped)}."


def is_as_expected(report: Report) -> bool:
    """Return whether at most known defects, and skipped cases for other releases, prevent `success`."""
    skipped = (case for case in report.scenarios if case.outcome == Outcome.SKIPPED)
    is_whole = not (report.disturbance or report.configured("turned_off"))
    return report.exit_code == ExitCode.OK and is_whole and all(case.is_of_other_release for case in skipped)


def good_news(report: Report) -> str:
    """Return the summary of a run that exits with 0."""
    news = "Nothing new failed." if report.counts[Outcome.KNOWN_DEFECT] else "Nothing failed."
    if is_as_expected(report) and report.counts[Outcome.SKIPPED]:
        news += " Every skipped case is about another release."
    return news


def by_defect(report: Report) -> list[tuple[DefectNote, list[CaseResult]]]:
    """Group cases by known defect: the worst first, and those that need a disabled feature last."""
    groups: dict[tuple[str, str], tuple[DefectNote, list[CaseResult]]] = {}
    for case in sorted(report.scenarios, key=lambda case: (case.id, case.version)):
        if case.outcome == Outcome.KNOWN_DEFECT and case.defect:
            groups.setdefault((case.defect.id, case.version), (case.defect, []))[1].append(case)
    return sorted(groups.values(), key=lambda each: (bool(each[0].features_off), each[0].rank))


def to_do(report: Report) -> Iterator[str]:
    yield from caveats(report, may_go_on=True)
    if report.exit_code == ExitCode.OK:
        yield good_news(report)
    counts = report.counts
    counts[Outcome.ERROR] -= len(report.unfinished)
    yield from (text.format(count_of(counts[each])) for each, text in _TO_DO.items() if counts[each] > 0)


def of_real_nodes(report: Report) -> Iterator[str]:
    """Say how many cases had real kubelets, if only some did."""
    nodes = [case.nodes for case in report.scenarios if case.outcome != Outcome.SKIPPED]
    if REAL in nodes and FAKE in nodes:
        yield f"{count_of(nodes.count(REAL))} ran on real kubelets, and {nodes.count(FAKE)} on fake nodes."


def faked(report: Report) -> Iterator[str]:
    """Yield sentences that say which parts of the clusters were fake, and how the rest was configured."""
    if simulated := sorted({part for cluster in report.clusters for part in cluster["simulated"]}):
        yield f"The control plane was real. Faked by the suite: {', '.join(simulated)}."
    elif report.clusters:
        yield "Nothing was faked by the suite."
    yield from of_real_nodes(report)
    by_origin = defaultdict(list)
    for each in report.programs:
        by_origin[each["folder"] or f"--source {each['source']}"].append(f"{each['name']} {each['version']}")
    for origin, programs in by_origin.items():
        yield f"{' and '.join(dict.fromkeys(programs))} came from {origin}."
    if set(report.sources.values()) - {DEFAULT_SOURCE}:
        origins = ", ".join(f"{release} from {source}" for release, source in report.sources.items())
        yield f"The sources of Kubernetes were: {origins}."
    if any((cluster.get("configuration") or {}).get("base") == "stock" for cluster in report.clusters):
        taken, replaced = len(report.configured("taken")), len(report.configured("replaced"))
        yours = f" Of your settings, {taken} applied and {replaced} had to be replaced."
        yield "The control plane had Kubernetes' own defaults." + (yours if taken or replaced else "")


def by_reason(report: Report, *outcomes: Outcome) -> list[list[CaseResult]]:
    """Group the cases that have these outcomes by their reason, in the order of `outcomes`."""
    groups: dict[tuple[str, str], list[CaseResult]] = defaultdict(list)
    for case in sorted(report.scenarios, key=lambda case: (case.id, case.version)):
        groups[case.outcome, case.reason].append(case)
    return [cases for outcome in outcomes for key, cases in groups.items() if key[0] == outcome]
