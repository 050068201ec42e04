"""A world from beginning to end: recording it, judging it, and keeping the evidence."""

import secrets
from pathlib import Path

from conformance.api import kinds
from conformance.api.kinds import Object
from conformance.base.children import Scratch
from conformance.base.errors import ExpectationFailed, SetupError
from conformance.base.gates import API_SERVER, ETCD, program_of
from conformance.history import format as entries
from conformance.history.format import read_history
from conformance.history.invariants import check
from conformance.history.recorder import Recorder
from conformance.providers.cluster import Cluster
from conformance.report.model import Restart
from conformance.world.stage import Stage, StartingStateError
from conformance.world.world import World

_MOST_FINDINGS = 5


class WorldSession:
    def __init__(self, cluster: Cluster, case_id: str, timeout_s: float) -> None:
        self.cluster = cluster
        self._scratch = Scratch()
        namespace = f"w{secrets.token_hex(3)}"
        self._recorder = Recorder(cluster.client, namespace, self._scratch.path / "history.jsonl", case_id)
        self._stage = Stage(cluster, self._recorder, namespace, timeout_s)
        self.world = World(self._stage)

    @property
    def history(self) -> Path:
        return self._recorder.path

    @property
    def created(self) -> list[str]:
        return self._stage.created

    @property
    def restarts(self) -> list[Restart]:
        return self._stage.restarts

    def objects(self) -> dict[str, list[Object]]:
        return {kind.plural: self._recorder.all(kind) for kind in self._recorder.recorded_kinds}

    def open(self) -> None:
        self.cluster.on_crash(self._record_crash)
        for component, facts in self.cluster.facts.components.items():
            if self.cluster.is_running(component):
                self._stage.record_running(component, facts)
        self._stage.create(kinds.NAMESPACE, {"metadata": {"name": self._stage.namespace}})
        self._recorder.start()

    def conclude(self, raised: BaseException | None) -> BaseException | None:
        """Weigh what the scenario raised against the invariants, and return what the case ends with."""
        self._stage.actors.close()
        running = {
            program_of(name) for name in self.cluster.facts.components if self.cluster.is_running(name)
        }
        down = [name for name in (ETCD, API_SERVER) if name not in running]
        self._recorder.finish(self._stage.timeout_s, f"{down[0]} is not running." if down else None)
        findings = check(read_history(self.history))
        failures = [str(each) for each in findings if each.is_failure]
        # A gap leaves several invariants undecided, for one reason.
        doubts = [str(each) for each in findings if not each.is_failure][:1]
        if not doubts and not failures and self._recorder.trouble:
            doubts = [self._recorder.trouble]

        if isinstance(raised, StartingStateError):
            return StartingStateError(_joined(raised, *failures[:_MOST_FINDINGS]))
        if isinstance(raised, AssertionError) and not doubts:
            return _failed(raised, *failures) if failures else raised
        if failures:
            told = raised if str(raised) != self._recorder.trouble else None
            return _failed(*failures, told, *doubts)
        if doubts and str(raised) != self._recorder.trouble:
            return SetupError(_joined(*doubts, raised))
        return raised

    def stop_recording(self) -> None:
        self._stage.actors.close()
        self._recorder.close()

    def close(self) -> None:
        self.stop_recording()
        self._scratch.close()

    def _record_crash(self, component: str, detail: str) -> None:
        self._recorder.record(entries.COMPONENT, name=component, state=entries.CRASHED, detail=detail)
        self._recorder.report_trouble(f"{component} {detail}")


def _failed(*parts: object) -> ExpectationFailed:
    findings = [str(part) for part in parts if part is not None]
    return ExpectationFailed(_joined(*findings[:_MOST_FINDINGS]), findings)


def _joined(*parts: object) -> str:
    return "\n".join(str(part) for part in parts if part is not None)
