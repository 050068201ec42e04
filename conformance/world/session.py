"""A world from beginning to end: recording it, judging it, and keeping the evidence."""

import dataclasses
import re
import secrets
from collections.abc import Callable
from pathlib import Path

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.base.children import Scratch
from conformance.base.disk import full_disk
from conformance.base.errors import CannotRun, ExpectationFailed, SetupError
from conformance.base.gates import API_SERVER, ETCD, program_of
from conformance.history import format as entries
from conformance.history.format import read_history
from conformance.history.invariants import check
from conformance.history.recorder import Recorder
from conformance.providers.abilities import Ability
from conformance.providers.cluster import Cluster, ClusterFacts
from conformance.providers.sweep import namespace_prefix
from conformance.report.model import Chart, Restart
from conformance.world.stage import Stage, StartingStateError
from conformance.world.world import World

_MOST_FINDINGS = 5


class WorldSession:
    def __init__(
        self,
        cluster: Cluster,
        case_id: str,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> None:
        self.cluster = cluster
        self._scratch = Scratch()
        run = cluster.client.labels.get(objects.RUN)
        namespace = (namespace_prefix(run) if run else "w") + secrets.token_hex(3)
        workers = cluster.infrastructure.workers
        is_own = self._is_own if workers and not workers.signals else None
        self._recorder = Recorder(
            cluster.client, namespace, self._scratch.path / "history.jsonl", case_id, is_own
        )
        self._stage = Stage(cluster, self._recorder, namespace)
        self._stage.on_progress = on_progress or self._stage.on_progress
        self.world = World(self._stage)

    @property
    def history(self) -> Path:
        return self._recorder.path

    @property
    def has_history(self) -> bool:
        return not self._recorder.is_damaged

    @property
    def namespace(self) -> str:
        return self._stage.namespace

    @property
    def serves(self) -> bool:
        """Whether its cluster can still be asked anything."""
        return not self._down()

    @property
    def created(self) -> list[str]:
        return self._stage.created

    @property
    def restarts(self) -> list[Restart]:
        return self._stage.restarts

    @property
    def chart(self) -> Chart | None:
        return self._stage.chart

    @property
    def facts(self) -> ClusterFacts:
        """The cluster's, with the programs, played parts and storage that this world has really used."""
        facts, own, stage = self.cluster.facts, self.world._cluster_storage, self._stage
        facts = dataclasses.replace(
            facts, simulated=[*facts.simulated, *stage.also_played], others={**facts.others, **stage.others}
        )
        if not own:
            return facts
        played = facts.simulated if self._stage.plays_provisioner else []
        identifier = f"{facts.id}-{own.name}{'-and-scripted' * bool(played)}"
        return dataclasses.replace(facts, id=identifier, storage=f"class {own.name}", simulated=played)

    def with_played_names(self, text: str) -> str:
        """Known defects name nodes as played ones are named: node-1 is the first that was leased."""
        if not self.cluster.infrastructure.workers or not self._stage.nodes.names:
            return text
        played = {name: f"node-{number}" for number, name in enumerate(self._stage.nodes.names, 1)}
        return re.sub(
            "|".join(map(re.escape, sorted(played, key=len, reverse=True))),
            lambda name: played[name[0]],
            text,
        )

    def logs(self) -> dict[str, str]:
        guests = {log.name: log.read_text(errors="replace") for log in self._scratch.path.glob("*.log")}
        return self.cluster.logs() | guests

    def objects(self) -> dict[str, list[Object]]:
        return {kind.plural: self._recorder.all(kind) for kind in self._recorder.recorded_kinds}

    def open(self) -> None:
        self.cluster.on_crash(self._record_crash)
        for component, facts in self.cluster.facts.components.items():
            if self.cluster.is_running(component):
                self._stage.record_running(component, facts)
        site = self._stage.site
        # A stricter default of the cluster's would refuse the pods.
        level = "baseline" if Ability.CHANGE_NODE in site.lacks else "privileged"
        labels = {"pod-security.kubernetes.io/enforce": level} if site.is_shared else {}
        self._stage.create(kinds.NAMESPACE, {"metadata": {"name": self._stage.namespace, "labels": labels}})
        # No invariant reads events, and under load they are a third of all changes.
        self._recorder.start(with_events=not self.cluster.spec.is_under_load)
        if site.is_shared:
            self.world._admission.priority_class(0, preempts=True)
        elif self.cluster.infrastructure.workers:
            self.world._admission.wait_pods_admitted()

    def conclude(self, raised: BaseException | None) -> BaseException | None:
        """Weigh what the scenario raised against the invariants, and return what the case ends with."""
        self._stage.actors.close()
        down = self._down()
        self._recorder.finish(self._stage.timeout_s, f"{down[0]} is not running." if down else None)
        if full := full_disk(self._recorder.trouble or ""):
            return full
        if not self.has_history:
            return SetupError(self._recorder.trouble)
        findings = check(read_history(self.history))
        for callback in self._stage.after_invariants:
            callback()
        failures = [str(each) for each in findings if each.is_failure]
        # A gap leaves several invariants undecided, for one reason.
        doubts = [str(each) for each in findings if not each.is_failure][:1]
        if not doubts and not failures and self._recorder.trouble:
            doubts = [self._recorder.trouble]

        own = self.world._cluster_storage
        if isinstance(raised, AssertionError | StartingStateError) and own and own.unfit and not failures:
            return CannotRun(own.unfit)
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

    def _down(self) -> list[str]:
        instances = self.cluster.facts.components
        running = {program_of(name) for name in instances if self.cluster.is_running(name)}
        return [name for name in (ETCD, API_SERVER) if name in instances and name not in running]

    def _is_own(self, kind: Kind, item: Object) -> bool:
        """Nothing of other people's gets into the history, where it would be judged and published."""
        if kind == kinds.NODE:
            return bool(
                self.cluster.infrastructure.workers
                and objects.name(item) in self.cluster.infrastructure.workers.names
            )
        is_claimed = kind == kinds.VOLUME and objects.claim_namespace(item) == self._stage.namespace
        return is_claimed or objects.labels(item).get(objects.RUN) == self.cluster.client.labels[objects.RUN]

    def _record_crash(self, component: str, detail: str) -> None:
        self._recorder.record(entries.COMPONENT, name=component, state=entries.CRASHED, detail=detail)
        self._recorder.report_trouble(f"{component} {detail}")


def _failed(*parts: object) -> ExpectationFailed:
    findings = [str(part) for part in parts if part is not None]
    return ExpectationFailed(_joined(*findings[:_MOST_FINDINGS]), findings)


def _joined(*parts: object) -> str:
    return "\n".join(str(part) for part in parts if part is not None)
