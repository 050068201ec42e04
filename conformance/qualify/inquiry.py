"""What qualifying an upgrade and a gate share: the inputs, and weighing two sides' outcomes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from conformance.base.errors import SetupError
from conformance.base.text import count_of, one_line
from conformance.binaries.cache import Say
from conformance.plugin.config import RunConfig
from conformance.qualify.accepted import acceptance_of, read_accepted
from conformance.qualify.commands import Commands, NotRun
from conformance.qualify.defects import DefectLedger
from conformance.qualify.model import Item, Qualification
from conformance.qualify.options import QualifyOptions
from conformance.qualify.regressions import Outcomes, Regressions
from conformance.render import advice
from conformance.results.defects_file import read_with_the_suites
from conformance.results.model import FAILING, GREEN, CaseResult, Outcome, Report
from conformance.runner import driver
from conformance.workloads.matching import read_workloads

CORE = "core"


class Inquiry:
    """Making one reads every file of the user's, so that none is refused after minutes."""

    def __init__(self, config: RunConfig, own: QualifyOptions, say: Say) -> None:
        self.config, self.own, self.say = config, own, say
        entries = read_with_the_suites(config.defects_files)
        listed = [each.scenario for each in entries]
        self.reasons = read_accepted(own.accepted, listed) if own.accepted else {}
        workloads = read_workloads(own.snapshot, own.manifests)
        advice = "So it is not known which defects your workloads can meet. Correct it, or accept this id."
        self._doubts = [Item(gap.id, gap.summary, advice, can_be_accepted=True) for gap in workloads.gaps]
        for doubt in self._doubts:
            if not acceptance_of(doubt, self.reasons):
                say(one_line(f"Warning: {doubt.summary} [{doubt.id}]"))
        self.defects = [each for each in entries if not (each.is_deliberate or each.of_autoscaler)]
        self.deliberate = [each for each in entries if each.is_deliberate]
        cases, _ = driver.collect((), replace(config, named_profiles=(CORE,)))
        self.cases = {case.id: case for case in cases}
        self.selection = [f"--profile={CORE}", *(f"--only={each}" for each in config.only)]
        self.selection.append(f"--repeat={config.repeat}")
        self._workloads = workloads

    def regressions(self, commands: Commands, found: Qualification) -> Regressions:
        return Regressions(commands, found, {each.scenario for each in self.defects})

    def weigh(self, old: Outcomes, new: Outcomes, regressions: Regressions, found: Qualification) -> None:
        found.doubts += self._doubts
        regressions.judge_failures(old, new)
        for build in (old.build, new.build):
            try:
                build.provider.read_gates_back()
            except SetupError as error:
                summary = f"The feature gates of {build.name} could not be read from its components."
                found.doubts.append(Item("gates", summary, str(error)))
        cases = {name: self.cases[each.id] for side in (old, new) for name, each in side.cases.items()}
        DefectLedger(self.defects, cases, self._workloads).enter(old, new, regressions, found)

    def note_limits(self, report: Report, found: Qualification) -> None:
        limits = {field: report.configured(field) for field in ("turned_off", "left_out")}
        found.not_checked += (Item("settings", line) for line in advice.not_checked(limits))
        found.not_checked += (Item("etcd", line) for line in advice.of_old_etcd(report))
        if self.config.only:
            found.not_checked.append(Item("selection", f"Cases other than {', '.join(self.config.only)}."))
        if not self.config.cluster.configuration.is_stock:
            summary = (
                "Your own settings: the control plane was tuned for speed. Give --cluster-config or --stock."
            )
            found.not_checked.append(Item("settings", summary))


@contextmanager
def noting_if_not_run(items: list[Item], id: str, summary: str) -> Iterator[None]:
    try:
        yield
    except NotRun as cause:
        items.append(Item(id, summary, str(cause)))


def note_coverage(id: str, side: Outcomes, found: Qualification) -> None:
    cases, name = list(side.cases.values()), side.build.name
    report = Report(scenarios=cases)
    found.checked.append(Item(id, f"The core profile on {name}: {report.tally}."))
    if errors := [each for each in cases if each.outcome == Outcome.ERROR]:
        cause = "The time ran out. Give more --minutes." if report.unfinished else errors[0].headline
        found.doubts.append(Item(id, f"{count_of(len(errors))} could not be judged on {name}.", cause))


def note_skips(new: Outcomes, found: Qualification) -> None:
    """Failures on both sides block nothing, but a side on which little works proves nothing either."""
    cases = [each for each in new.cases.values() if not each.is_of_other_release]
    working = sum(each.outcome in (*GREEN, Outcome.KNOWN_DEFECT) for each in cases)
    if 2 * working < len(cases) or not working:
        summary = f"Too few work: {working} of {count_of(len(cases or new.cases))} on {new.build.name}."
        found.doubts.append(Item("coverage", summary))
    for group in advice.by_reason(Report(scenarios=cases), Outcome.SKIPPED):
        summary = f"{count_of(len(group))} skipped: {group[0].headline}"
        found.not_checked.append(Item("skipped", summary, is_minor=True))


def note_evidence(id: str, title: str, cases: Mapping[str, CaseResult], found: Qualification) -> None:
    """Of cases that have no other side, so that a failure blocks by itself."""
    report = Report(scenarios=list(cases.values()))
    found.checked.append(Item(id, f"{title}: {report.tally or 'not run'}."))
    for name, case in cases.items():
        if case.outcome in FAILING:
            summary = f"This does not hold: {case.meaning}"
            found.blockers.append(Item(name, summary, case.headline, command=case.rerun))
        elif case.outcome == Outcome.ERROR:
            cause = "The time ran out. Give more --minutes." if case.is_unfinished else case.headline
            found.doubts.append(Item(name, f"{title}: this could not be judged.", cause, command=case.rerun))
    if set(report.counts) <= {Outcome.SKIPPED}:
        reason = next((case.headline for case in cases.values()), "")
        found.doubts.append(Item(id, f"{title}: this could not be run.", reason))
