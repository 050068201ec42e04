"""Runs one case's `World`: records every change, checks the invariants, and collects logs and objects."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from conformance.api import kinds
from conformance.api.kinds import Object
from conformance.backends.injector import Injector
from conformance.backends.scope import Scope
from conformance.base.children import Scratch
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, program_of
from conformance.base.errors import CannotRun, ExpectationFailed, Failure, SetupError
from conformance.base.gates import gate_components, gate_name
from conformance.base.usage import full_disk
from conformance.history import format as entries
from conformance.history.format import read_history
from conformance.history.invariants import Violation, check
from conformance.history.invariants.base import Invariant
from conformance.providers.cluster import Cluster, ClusterFacts
from conformance.providers.plane import AUDIT_LOG
from conformance.relay.api import Fault
from conformance.relay.points import Point, Site
from conformance.results.model import MOST_FAILURES
from conformance.world.component import Component
from conformance.world.context import CaseReport, Context, StartingStateError
from conformance.world.disturbance import Disturbance, site_digest
from conformance.world.world import World

_NO_SCHEDULER = (
    "There were pods to place, but the scheduler was never started. world.pod() and similar methods "
    "start it. If you create pods in another way, call world.scheduler.start()."
)


class WorldSession:
    def __init__(
        self,
        cluster: Cluster,
        case_id: str,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
        invariants: Sequence[type[Invariant]] = (),
        on_step: Callable[[str], None] = lambda text: None,
    ) -> None:
        """`invariants` are the user's own, which are checked in addition to the built-in ones."""
        self._invariants = invariants
        self._scratch = Scratch()
        self.scope = Scope(cluster, self._scratch.path / "history.jsonl", case_id)
        self._context = Context(self.scope, CaseReport(on_progress, on_step))
        self._recorder = self.scope.recorder
        self.cluster, self.world = cluster, World(self._context)
        self.history, self.namespace = self._recorder.path, self.scope.namespace
        self.redaction = self.scope.redaction
        self.created, self.report = self._context.client.created, self._context.report
        self.expected_elsewhere = self._context.expected_elsewhere
        self.unmet_elsewhere = self._context.unmet_elsewhere
        self.disturbance: Disturbance | None = None
        self.sites: dict[str, Site] = {}
        self._detected: list[Violation] = []

    @property
    def has_history(self) -> bool:
        return not self._recorder.is_damaged

    @property
    def api_is_up(self) -> bool:
        return not self._stopped_essentials()

    @property
    def facts(self) -> ClusterFacts:
        """The cluster's description, with the programs, fakes and storage that this case really used."""
        facts, report = self.cluster.facts, self.report
        simulated, others = [*facts.simulated, *report.faked], {**facts.others, **report.versions}
        return self._context.storage.describe(dataclasses.replace(facts, simulated=simulated, others=others))

    def with_node_aliases(self, text: str) -> str:
        """Replace the names of real nodes with node-1, node-2 and so on, as `fails:` patterns have them."""
        if not (aliases := self._context.nodes.aliases):
            return text
        names = "|".join(map(re.escape, sorted(aliases, key=len, reverse=True)))
        return re.sub(names, lambda name: aliases[name[0]], text)

    def logs(self, with_exported: bool = False) -> dict[str, str]:
        """Return redacted logs by file name. `with_exported` adds the logs that kind exports (slow)."""
        tools = {log.name: log.read_text(errors="replace") for log in self._scratch.path.glob("*.log")}
        logs = self.cluster.logs() | tools | (self.cluster.export_logs() if with_exported else {})
        if AUDIT_LOG in logs:
            logs[AUDIT_LOG] = self.redaction.audit_log(logs[AUDIT_LOG])
        # kind also exports what the scenario's own containers have printed.
        of_pods = [f"/pods/{namespace}_" for namespace in self._recorder.namespaces]
        return {
            name: self.redaction.text(log)
            for name, log in logs.items()
            if not any(folder in name for folder in of_pods)
        }

    def objects(self) -> dict[str, list[Object]]:
        """Return the last recorded version of every object, redacted, by resource name."""
        return {
            kind.plural: [self.redaction.item(kind.name, item) for item in self._recorder.all(kind)]
            for kind in self._recorder.recorded_kinds
        }

    def stored_history(self) -> Path:
        """Write a redacted copy of the history, and return its file, which `close` removes."""
        file = self.history.with_name("stored.jsonl")
        with file.open("wb") as lines:
            for entry in read_history(self.history):
                lines.write(entries.as_line(self.redaction.entry(entry)))
        return file

    def open(self) -> None:
        self.cluster.on_crash(self._record_crash)
        self.scope.record_writes()
        for component, facts in self.cluster.facts.components.items():
            if self.cluster.is_running(component):
                Component(self._context, component)._record_running(facts)
        self._context.client.create(kinds.NAMESPACE, {"metadata": {"name": self.namespace}})
        spec = self.cluster.spec
        # No invariant reads events, and under load they are a third of all changes.
        self._recorder.start(
            with_events=not (spec.is_under_load or (spec.relays_questions and spec.is_compared))
        )
        for invariant in self._invariants:
            self._record_for(invariant)
        self._context.client.uses.start()
        for name in (SCHEDULER, CONTROLLER_MANAGER) if self.cluster.spec.is_relayed else ():
            relay = self.cluster.inspect().relay(name)
            restart = Component(self._context, name)._restart_unasked
            relay.fault = self._context.injectors[name] = Injector(self.scope, name, restart)
            self.scope.cleanup.callback(setattr, relay, "fault", Fault())
        self._context.nodes.start()

    def note_sites(self) -> None:
        """Collect in `sites` the writes and watch events that --disturb could hit, one of each sort."""

        def note(site: Site) -> None:
            self.sites.setdefault(site_digest(site, list(self._context.actions)), site)

        for injector in self._context.injectors.values():
            injector.on_site = note

    def disturb(self, point: Point) -> None:
        context, name = self._context, point.site.component
        injector, restart = context.injectors[name], Component(context, name).restart
        context.disturbance = Disturbance(self.scope, point, injector, context.launches, restart)
        self.disturbance = context.disturbance

    def without_gate(self, gate: str, on: bool) -> list[str]:
        """Return the components that should have had the gate set to `on`, but at some time did not."""
        found = (
            f"{program_of(name)} {facts.emulated_version or facts.version}"
            for name, facts in self._context.starts
            if program_of(name) in gate_components(gate) and facts.gates.get(gate_name(gate)) is not on
        )
        return list(dict.fromkeys(found))

    def violations(self) -> list[Violation]:
        """Return the violations of invariants and the other problems found. Call it after recording ends."""
        return check(read_history(self.history), self._invariants) + self._detected

    def finalize(self) -> None:
        for injector in self._context.injectors.values():
            injector.wait_for_responses()
        if self.disturbance:
            self.disturbance.end()
        self.scope.close()

    def conclude(self, raised: BaseException | None, checks_scheduler: bool = False) -> BaseException | None:
        """Weigh what the scenario raised against the invariants, and return what the case ends with.

        With `checks_scheduler`, a passing case's objects are then deleted to check the scheduler's cache.
        """
        self.finalize()
        if self.disturbance:
            raised = self.disturbance.weighed(raised)
        down = self._stopped_essentials()
        # A case with relayed questions ends at rest, and whatever it shows is confirmed by another run.
        catches_up = not self.cluster.spec.relays_questions
        self._recorder.finish(
            self.scope.timeout_s, f"{down[0]} is not running." if down else None, catches_up
        )
        if full := full_disk(self._recorder.abort_reason or ""):
            return full
        if not self.has_history:
            return SetupError(self._recorder.abort_reason)
        findings = self.violations()
        for callback in self.report.after_invariants:
            callback()
        is_clean = not (findings or self._recorder.abort_reason)
        has_run = raised is None or (isinstance(raised, CannotRun) and self._context.is_disturbed)
        if checks_scheduler and is_clean and has_run:
            try:
                self._detected += self.cluster.check_scheduler(self.created, self.scope.timeout_s)
            except SetupError as error:
                doubt = Violation("scheduler-cache-matches", f"Cannot judge. {error}", is_failure=False)
                self._detected.append(doubt)
        self._detected += self.cluster.detected()
        findings += self._detected
        excused = self.scope.excused
        failures = [each for each in findings if each.is_failure and each.invariant not in excused]
        aborted = self._recorder.abort_reason
        if reason := self.scope.skip_reason:
            return all_failed(*failures) if failures else CannotRun(reason)
        # A gap in the history leaves several invariants undecided for one reason, so only one is reported.
        doubts: list[Violation | str] = [each for each in findings if not each.is_failure]
        del doubts[1:]
        if not doubts and not failures and aborted:
            doubts = [aborted]

        unfit = self.scope.unfit
        if isinstance(raised, AssertionError | StartingStateError) and unfit and not failures:
            return CannotRun(unfit)
        if isinstance(raised, AssertionError | None) and not failures and self.world.scheduler.is_missing:
            return SetupError(_joined(_NO_SCHEDULER, raised))
        if isinstance(raised, StartingStateError):
            return StartingStateError(_joined(raised, *failures[:MOST_FAILURES]))
        if isinstance(raised, AssertionError) and not doubts:
            return all_failed(raised, *failures) if failures else raised
        if failures:
            adds_nothing = has_run or str(raised) == aborted
            return all_failed(*failures, None if adds_nothing else raised, *doubts)
        if doubts and str(raised) != aborted:
            return SetupError(_joined(*doubts, raised))
        return raised

    def stop_recording(self) -> None:
        self.finalize()
        self._recorder.close()

    def note_withheld(self) -> None:
        """Stop recording, and find in the history the values to redact. Call it before storing anything."""
        self.stop_recording()
        if self.has_history:
            self.redaction.note_history(read_history(self.history))

    def close(self) -> None:
        self.stop_recording()
        self._scratch.close()

    def _record_for(self, invariant: type[Invariant]) -> None:
        for kind in invariant.reads if invariant.keeps else ():
            self.redaction.keep_too(kind, invariant.keeps)
        for kind in set(invariant.reads) - set(self._recorder.recorded_kinds):
            try:
                served = self.cluster.client.discover(kind.api_version, kind.name)
                if served != kind:
                    raise SetupError(f"This cluster serves that kind as {served}.")
                self._recorder.include(kind)
            except SetupError as error:
                problem = f"Invariant {invariant.name} reads {kind.plural}, which are not recorded. {error}"
                raise SetupError(problem) from None

    def _stopped_essentials(self) -> list[str]:
        instances = self.cluster.facts.components
        running = {program_of(name) for name in instances if self.cluster.is_running(name)}
        return [name for name in (ETCD, API_SERVER) if name in instances and name not in running]

    def _record_crash(self, component: str, detail: str) -> None:
        self._recorder.record(entries.COMPONENT, name=component, state=entries.CRASHED, detail=detail)
        self._recorder.abort(f"{component} {detail}")


def all_failed(*parts: object) -> ExpectationFailed:
    """Combine exceptions, violations and messages into one failed expectation."""
    failures = []
    for part in parts:
        if isinstance(part, ExpectationFailed):
            failures += part.failures
        elif isinstance(part, Violation):
            failures.append(Failure(str(part), invariant=part.invariant))
        elif part is not None:
            failures.append(Failure(str(part)))
    return ExpectationFailed(_joined(*failures[:MOST_FAILURES]), failures)


def _joined(*parts: object) -> str:
    return "\n".join(str(part) for part in parts if part is not None)
