"""One case's part of a cluster: its namespace, its history (a record of all changes) and its timeouts."""

import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError
from conformance.api.kinds import Kind, Object
from conformance.backends.retrying_client import RetryingClient
from conformance.base.errors import SetupError
from conformance.base.polling import INTERVAL_S, poll
from conformance.history.recorder import Recorder
from conformance.history.redaction import Redaction
from conformance.providers.abilities import Ability, require
from conformance.providers.cluster import Cluster
from conformance.providers.sweep import namespace_prefix

T = TypeVar("T")


class Scope:
    def __init__(self, cluster: Cluster, history: Path, case_id: str) -> None:
        self.cluster, self.client, self.timeouts = cluster, cluster.client, cluster.spec.options.timeouts
        run, workers = cluster.client.labels.get(objects.RUN), cluster.infrastructure.workers
        self.namespace = (namespace_prefix(run) if run else "w") + secrets.token_hex(3)
        is_own = self._is_own if workers and workers.are_shared else None
        self.recorder = Recorder(cluster.client, self.namespace, history, case_id, is_own)
        self.redaction = Redaction()
        self.fakes_client = RetryingClient(cluster.client, self.recorder, self.timeouts)
        self.extra_s = self.reconnect_s = 0.0
        """Each wait gets `extra_s` more for real nodes or slow timers, `reconnect_s` after an outage."""
        self.cleanup = ExitStack()
        """Closing this stack stops every thread and program that was started for the case."""
        self.before_action: list[Callable[[], None]] = []
        self.configuration = cluster.spec.options.configuration
        self.skip_reason: str | None = None
        self.unfit: str | None = None
        """Why the test set-up does not suit the case. If it is set, a failure becomes a skip."""
        self.excused: set[str] = set()
        """The invariants that may break because of what the case is skipped for. Others still fail it."""
        self._counts: Counter[str] = Counter()

    @property
    def timeout_s(self) -> float:
        return self.timeouts.wait_s + self.extra_s + self.reconnect_s

    def record_writes(self) -> None:
        """Record the suite's writes for `conformance export`, if no real kubelet or driver also writes."""
        real = self.cluster.infrastructure
        if not (real.workers or real.driver or self.cluster.spec.is_under_load):
            for client in (self.client, self.fakes_client):
                client.on_write = self.recorder.on_write
                self.cleanup.callback(setattr, client, "on_write", None)

    def close(self) -> None:
        self.fakes_client.stop()
        self.cleanup.close()

    def require(self, ability: Ability, declared_as: str = "") -> None:
        """Skip the case if the cluster lacks the ability. With `declared_as`, require it in `needs` too."""
        require([ability], self.cluster.spec.lacks)
        if declared_as and ability not in self.cluster.spec.needs:
            raise SetupError(f"This scenario has to declare needs={declared_as}.")

    def skip(self, reason: str, excused: Sequence[str] = ()) -> None:
        """End the case's waits and skip the case. Any thread may call this."""
        self.skip_reason = self.skip_reason or reason
        self.excused.update(excused)
        self.recorder.abort(reason)

    def name(self, stem: str) -> str:
        """Return the next of stem-1, stem-2 and so on."""
        self._counts[stem] += 1
        return f"{stem}-{self._counts[stem]}"

    def key(self, name: str) -> str:
        """Return the recorder's key for `name` or `namespace/name`. The case must own the namespace."""
        namespace, _, bare = name.rpartition("/")
        if namespace and namespace not in self.recorder.namespaces:
            raise SetupError(
                f"{name} is in no namespace of this world. Write {bare}, or prefix it with the name of a "
                "namespace that world.namespaces() returned."
            )
        return bare if namespace == self.namespace else name

    def unique_name(self, stem: str) -> str:
        """Return a name for a cluster-scoped object that no earlier case on this cluster has used."""
        return f"{self.name(stem)}-{self.namespace}"

    def wait_for(self, find: Callable[[], T | None], problem: str) -> T:
        """Return the first true result of `find`. A time-out is an error of the case, not a failure."""
        if found := self.recorder.wait(find, self.timeout_s):
            return found
        self.recorder.raise_if_aborted()
        raise SetupError(f"{problem} within {self.timeout_s:g} s.")

    def poll_for(self, holds: Callable[[], object], problem: str, interval_s: float = INTERVAL_S) -> None:
        """Wait like `wait_for`, for something that no watch reports."""
        if not poll(lambda: bool(holds()), self.timeout_s, interval_s):
            raise SetupError(f"{problem} within {self.timeout_s:g} s.")

    def wait_admission(
        self, kind: Kind, probe: Object, admitted: bool, what: str, namespace: str | None = None
    ) -> None:
        """Repeat a dry-run create until admission allows or denies it, as `admitted` says it should."""

        def refusal() -> str:
            try:
                self.client.request("POST", kind.path(namespace or self.namespace), probe, {"dryRun": "All"})
            except ApiError as error:
                return str(error)
            return ""

        if not poll(lambda: (not refusal()) == admitted, self.timeout_s):
            raise SetupError(f"The API server does not {what}. {refusal()}".strip())

    def wait_pods_admitted(self, priority_class: str | None = None, namespace: str | None = None) -> None:
        spec = {**manifests.pod_spec(), "priorityClassName": priority_class}
        which = f"of priority class {priority_class}" if priority_class else "to the world's namespace"
        probe = {"metadata": {"generateName": "probe-"}, "spec": spec}
        self.wait_admission(kinds.POD, probe, True, f"admit pods {which}", namespace)

    def _is_own(self, kind: Kind, item: Object) -> bool:
        """Return whether this run owns the object. Other people's objects are not checked or stored."""
        if kind == kinds.NODE and (workers := self.cluster.infrastructure.workers):
            return objects.name(item) in workers.names
        is_claimed = kind == kinds.VOLUME and objects.claim_namespace(item) == self.namespace
        return is_claimed or objects.labels(item).get(objects.RUN) == self.client.labels[objects.RUN]
