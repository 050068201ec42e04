"""Runs `explore` to compare two releases, on random objects and on a snapshot of the user's cluster."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from conformance.base.options import to_arguments
from conformance.compare.races import Confirmation, Repeats, Tally
from conformance.explore.findings import Findings, read_findings
from conformance.explore.options import DIFFERS
from conformance.output.folder import SEARCH
from conformance.runner.commands import Commands
from conformance.runner.side import Side
from conformance.verdict.evidence import MovedWorkload, NotRun, SearchFinding, SearchResult, SnapshotAnswers
from conformance.workloads.gaps import Cause, Gap

_SHARE_OF_TIME, _LEAST_S, _USUAL_S, _MOST_S = 0.3, 20, 60, 600


def search(commands: Commands, old: Side, new: Side, spare_s: float | None) -> SearchResult | NotRun:
    seconds = _USUAL_S if spare_s is None else min(max(spare_s * _SHARE_OF_TIME, _LEAST_S), _MOST_S)
    arguments = _comparing(old, new)
    result = _explore(
        commands, "search", "Searching for differences", [*arguments, f"--seconds={seconds:.0f}"]
    )
    if isinstance(result, NotRun):
        return result
    findings = []
    for each in result.findings:
        replay, repeats = f"--replay={commands.out / 'search' / each.replay}", None
        if not each.known and each.kind != DIFFERS:
            repeats = _replay_on_old(commands, old, each.id, replay, Tally(each.shown, each.replays))
        command, upstream = shlex.join(["conformance", "explore", replay, *arguments]), "".join(each.upstream)
        findings.append(
            SearchFinding(each.id, each.summary, each.steps, upstream, command, each.known_as, repeats)
        )
    return SearchResult(result.questions, findings, result.seen_once, result.complete, result.new_fields)


def ask_about_snapshot(commands: Commands, old: Side, new: Side, file: Path) -> SnapshotAnswers | NotRun:
    arguments = [*_comparing(old, new), f"--snapshot={file}"]
    result = _explore(commands, "snapshot", "Asking where your workloads may go", arguments)
    if isinstance(result, NotRun):
        return result
    if not result.complete:
        return commands.failure_of("snapshot")
    moved = [MovedWorkload(each.name, each.before, each.after) for each in result.workloads]
    return SnapshotAnswers(result.questions, result.compared, moved, with_few_refusals(result.gaps))


def with_few_refusals(gaps: Sequence[Gap]) -> list[Gap]:
    """Keep only a few refusals as examples, since the API server may quote a field's value in each."""
    refused = [each for each in gaps if each.cause == Cause.REFUSED]
    return [*(each for each in gaps if each.cause != Cause.REFUSED), *refused[:3]]


def _replay_on_old(commands: Commands, old: Side, id: str, replay: str, suspected: Tally) -> Repeats:
    """Replay a crash or a broken invariant on the old release, until it is clear whether it occurs there."""
    repeats = Repeats(suspected)
    while repeats.confirmation == Confirmation.OPEN and repeats.other.judged < suspected.judged:
        doing = f"Replaying a finding on {old.name}"
        result = _explore(commands, commands.numbered("replay"), doing, [*_comparing(old, old), replay])
        if isinstance(result, NotRun):
            break
        is_shown = any(id.startswith(each.id) for each in result.findings)
        repeats = Repeats(suspected, repeats.other + Tally(int(is_shown), result.cases))
    return repeats


def _explore(commands: Commands, name: str, doing: str, arguments: Sequence[str]) -> Findings | NotRun:
    file = commands.call(name, doing, ["explore", *arguments], SEARCH.index)
    return file if isinstance(file, NotRun) else read_findings(file.parent)


def _comparing(old: Side, new: Side) -> list[str]:
    """Return the `explore` options that compare the releases. Storage options are dropped: it fakes CSI."""
    cluster = replace(new.config.cluster, named_storage=None, csi_bin_dir=None, csi_driver=None)
    config = replace(new.config, cluster=cluster, case_timeout_s=None)
    return [*to_arguments(config, joined=True), f"--against={old.place}"]
