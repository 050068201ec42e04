"""`qualify --from A --to B`."""

from collections.abc import Iterator, Sequence

from conformance.base.errors import UsageError
from conformance.output.reports import begin_run
from conformance.qualify import baseline
from conformance.qualify.builds import Build, at, bare
from conformance.qualify.commands import Commands, NotRun
from conformance.qualify.disturbing import disturb
from conformance.qualify.folder import NEW, OLD
from conformance.qualify.gate_changes import gate_changes, lost_cures
from conformance.qualify.inquiry import Inquiry, note_coverage, note_evidence, note_skips, noting_if_not_run
from conformance.qualify.model import Item, Qualification
from conformance.qualify.options import Place
from conformance.qualify.regressions import Outcomes
from conformance.qualify.searching import ask_about_snapshot, search
from conformance.results.defects import UNREPORTED, Defect
from conformance.results.model import GREEN, Outcome, Report

UPGRADE, SKEW = "lifecycle.upgrade-downgrade-upgrade", "lifecycle.version-skew"
_NOT_ASKED = "Your workloads were not asked about."


class UpgradeCheck:
    """Making one gets the programs. It starts nothing."""

    def __init__(self, inquiry: Inquiry, old: Place, new: Place) -> None:
        self._inquiry, config, say = inquiry, inquiry.config, inquiry.say
        places = [Build.of(bare(config, *each, say), say) for each in ((old, "--from"), (new, "--to"))]
        self._old, self._new = Build.of(at(config, places[0].place), say), places[1]
        self._refusal = ""
        try:
            self._new = Build.of(at(config, self._new.place), say)
        except UsageError as error:
            self._refusal = str(error)
        stored = baseline.stored_reports(inquiry.own.baseline, say)
        self._baseline = baseline.reusable(stored, self._old, config, say)

    def blank(self) -> Qualification:
        return Qualification(self._old.name, self._new.name)

    def run(self, commands: Commands, found: Qualification) -> None:
        inquiry, old, new = self._inquiry, self._old, self._new
        found.gates += gate_changes(old, new)
        found.lost_cures += lost_cures(inquiry.defects, old, new)
        found.changes += _deliberate(inquiry.deliberate, old, new)
        if self._baseline:
            commands.begin_log(OLD, "It is from --baseline.")
            begin_run(commands.out / OLD, self._baseline, link_as_latest=False)
        if self._refusal:
            found.blockers.append(Item("settings", f"{new.name} refuses your settings.", self._refusal))
            found.doubts.append(Item("everything", "Nothing was run. Mend the settings, and qualify again."))
            return
        regressions = inquiry.regressions(commands, found)
        after, before = self._core(commands, NEW, new, found), self._core(commands, OLD, old, found)
        if after.cases:
            note_skips(after, found)
            found.changes += changed_cases(before, after)
            inquiry.weigh(before, after, regressions, found)
        with noting_if_not_run(found.doubts, "upgrade", "The upgrade and its rollback were not tried."):
            self._upgrade(commands, found)
        if inquiry.config.cluster.scheduler_command:
            found.not_checked.append(Item("search", "Your own scheduler takes no questions and no faults."))
            found.doubts += [Item("snapshot", _NOT_ASKED)] * bool(inquiry.own.snapshot)
            return
        if inquiry.own.snapshot:
            with noting_if_not_run(found.doubts, "snapshot", _NOT_ASKED):
                ask_about_snapshot(commands, old, new, inquiry.own.snapshot, found)
        with noting_if_not_run(found.doubts, "search", "The search for differences fell short."):
            search(commands, old, new, found)
        with noting_if_not_run(found.not_checked, "disturbances", "No case was disturbed."):
            disturb(commands, before, after, regressions, found)

    def _core(self, commands: Commands, name: str, build: Build, found: Qualification) -> Outcomes:
        report = self._baseline if name == OLD else None
        if report:
            found.checked.append(Item("baseline", f"The results of {build.name} are from your --baseline."))
        with noting_if_not_run(found.doubts, name, f"The core profile did not run on {build.name}."):
            arguments = [*build.arguments, *self._inquiry.selection]
            report = report or commands.run(name, f"Running the core profile on {build.name}", arguments)
        side = Outcomes(build, {case.id: case for case in (report or Report()).scenarios})
        if report:
            note_coverage(name, side, found)
        if report and name == NEW:
            self._inquiry.note_limits(report, found)
        return side

    def _upgrade(self, commands: Commands, found: Qualification) -> None:
        earlier, later = sorted((self._old, self._new), key=lambda build: build.version.rank)
        if later.has_programs_of(earlier):
            found.not_checked.append(Item("upgrade", "No upgrade: both sides are the same programs."))
            return
        if later.version.minor - earlier.version.minor > 1:
            raise NotRun("Kubernetes supports only one minor at a time. Qualify each step.")
        arguments = [
            *later.arguments,
            f"--upgrade-from={earlier.place}",
            f"--only={UPGRADE}",
            f"--only={SKEW}",
        ]
        report = commands.run("upgrade", "Upgrading, rolling back and upgrading again", arguments)
        cases = {case.id: case for case in report.scenarios}
        note_evidence("upgrade", "Upgrade, rollback and skew under traffic", cases, found)


def _deliberate(changes: Sequence[Defect], old: Build, new: Build) -> Iterator[Item]:
    for each in changes:
        if each.affects(old.version) != each.affects(new.version):
            summary = f"{'' if each.affects(new.version) else 'No longer so: '}{each.summary}."
            yield Item(each.scenario, summary, upstream="" if each.upstream == UNREPORTED else each.upstream)


def changed_cases(old: Outcomes, new: Outcomes) -> Iterator[Item]:
    """A deliberate change is a scenario that ends with one release, and another that begins with the next."""
    told: set[str] = set()
    turn_gates_off = {
        name.partition("[")[0] for name, case in old.cases.items() if not all(case.gates.values())
    }
    for name, case in new.cases.items():
        before, scenario = old.cases.get(name), name.partition("[")[0]
        if not before or scenario in told:
            continue
        if before.outcome in GREEN and case.outcome == Outcome.SKIPPED:
            told.add(scenario)
            # A scenario also ends once a gate that it turns off is locked, which changes nothing by default.
            is_of_gate = "gate" in case.headline or scenario in turn_gates_off
            summary = f"{'No longer checked' if is_of_gate else 'No longer so'}: {case.meaning}"
            yield Item(name, summary, case.headline, is_minor=is_of_gate)
        elif before.outcome == Outcome.SKIPPED and case.outcome in GREEN:
            told.add(scenario)
            yield Item(name, f"New: {case.meaning}", is_minor=True)
