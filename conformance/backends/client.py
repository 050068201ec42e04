"""The client behind `world.client`, which checks, adapts and records a scenario's requests."""

from collections.abc import Callable
from functools import partial

from conformance.api import kinds, objects
from conformance.api.kinds import Kind, Object
from conformance.api.manifests import merged, with_pods
from conformance.backends.nodes.protocol import Nodes
from conformance.backends.scope import Scope
from conformance.base.errors import CannotRun
from conformance.configuration.profiles import DEFAULT_SCHEDULER
from conformance.configuration.restrictions import is_use

# Controllers and fakes write these kinds too, so checking the scenario's requests is not enough.
_WATCHED = (kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.NODE, kinds.CSI_NODE)


class NamespacedClient:
    """Any thread may use this client. Its requests are not shown as steps in the report."""

    def __init__(self, scope: Scope, nodes: Nodes) -> None:
        self._scope, self._nodes = scope, nodes
        self.uses = Uses(scope)
        self.created: list[str] = []
        """The API paths of the objects to delete when the case ends."""
        self.before_create: list[Callable[[Kind], None]] = []
        self.after_create: list[Callable[[Kind, Object], None]] = []

    def create(
        self, kind: Kind, manifest: Object, *, namespace: str | None = None, wait: bool = True
    ) -> Object:
        """Create an object. With `wait`, return only once the recorded history has it."""
        named = manifest.get("metadata", {}).get("namespace")
        is_own = named in self._scope.recorder.namespaces
        namespace = namespace or (named if is_own else self._scope.namespace)
        self._scope.redaction.note_sent(kind, manifest)
        self.uses.check(kind, manifest)
        for prepare in self.before_create:
            prepare(kind)
        if self._scope.configuration.scheduler_name != DEFAULT_SCHEDULER:
            manifest = with_pods(manifest, self._for_scheduler_under_test)
        created = self._scope.client.create(kind, self._nodes.mutate(kind, manifest), namespace)
        self.created.append(kind.path(namespace, objects.name(created)))
        if wait:
            self.wait_recorded(kind, created)
            for finish in self.after_create:
                finish(kind, created)
        return created

    def get(self, kind: Kind, name: str) -> Object | None:
        return self._scope.client.get(kind.path(self._scope.namespace, name))

    def patch(self, kind: Kind, name: str, changes: Object, subresource: str = "") -> Object | None:
        """Apply a JSON merge patch, and wait until it is recorded. Return None if the object is gone."""
        self._scope.redaction.note_sent(kind, changes)
        changes = self._nodes.mutate_patch(kind, name, changes)
        path = "/".join(filter(None, (kind.path(self._scope.namespace, self._scope.key(name)), subresource)))
        written = self._scope.client.patch(path, changes)
        if written and "status" in changes and not subresource:
            # The main resource ignores `status`. A custom resource may lack the status subresource.
            written = self._scope.client.patch(f"{path}/status", {"status": changes["status"]}) or written
        # The response may have no resourceVersion if the patch removed the last finalizer.
        if written and "resourceVersion" in written["metadata"]:
            self.wait_recorded(kind, written)
        return written

    def delete(self, kind: Kind, name: str, *, force: bool = False) -> None:
        """Delete an object. `force` allows no grace period, but finalizers still apply."""
        options = {"gracePeriodSeconds": 0} if force else {}
        self._scope.client.delete(kind.path(self._scope.namespace, self._scope.key(name)), **options)

    def _for_scheduler_under_test(self, pod: Object) -> Object:
        if (pod["spec"].get("schedulerName") or DEFAULT_SCHEDULER) != DEFAULT_SCHEDULER:
            return pod
        return merged(pod, {"spec": {"schedulerName": self._scope.configuration.scheduler_name}})

    def wait_recorded(self, kind: Kind, item: Object) -> None:
        if kind in self._scope.recorder.recorded_kinds:
            self._scope.recorder.wait_recorded(kind, item, self._scope.timeout_s)


class Uses:
    """Skips a case that uses a part of Kubernetes which the user's settings have turned off."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._restrictions = [each for each in scope.cluster.spec.restrictions if each.uses]
        self._sought = {use for each in self._restrictions for uses in each.uses for use in uses}
        self._seen: set[str] = set()

    def start(self) -> None:
        for kind in _WATCHED:
            if any(use.split()[0] == kind.name for use in self._sought):
                self._scope.recorder.subscribe(kind, partial(self._notice, kind))
                self._scope.recorder.include(kind)

    def check(self, kind: Kind, manifest: Object) -> None:
        """Raise CannotRun if an object about to be created needs a feature that the user turned off."""
        self._notice(kind, manifest)
        if self._scope.skip_reason:
            raise CannotRun(self._scope.skip_reason)

    def _notice(self, kind: Kind, item: Object) -> None:
        self._seen.update([use for use in self._sought if is_use(use, kind, item)])
        for each in self._restrictions:
            if not all(self._seen.intersection(uses) for uses in each.uses):
                continue
            if self._scope.cluster.spec.is_compared:
                self._scope.excused.update(each.breaks)
            else:
                self._scope.skip(f"Needs {each.part}, but {each.why}.", each.breaks)
