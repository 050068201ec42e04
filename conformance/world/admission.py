"""Objects that act through the API server's admission, which reads them from caches that no watch can see."""

from collections.abc import Iterator
from contextlib import contextmanager

from conformance.api import kinds, manifests
from conformance.api.client import ApiError
from conformance.api.kinds import Kind, Object
from conformance.api.resources import pod_requests
from conformance.base.errors import CannotRun, SetupError
from conformance.base.polling import poll
from conformance.world.stage import Stage


class Admission:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._priority_classes: dict[tuple[int, bool], str] = {}
        self._counts_cpu = self._was_changed = False

    def check_unchanged(self, manifest: Object, admitted: Object) -> None:
        """A default request or an injected sidecar upsets a scenario that fills its nodes by shares."""
        if self._stage.site.is_shared:
            asked, given = (pod_requests(each).get("cpu") for each in (manifest, admitted))
            self._counts_cpu |= bool(asked)
            self._was_changed |= asked != given
        if self._counts_cpu and self._was_changed:
            raise CannotRun(
                "Counts on the CPU that its pods ask for, which this cluster's admission changes."
            )

    def wait_pods_admitted(self) -> None:
        """A new namespace lacks its service account for a moment."""
        probe = {"metadata": {"generateName": "probe-"}, "spec": manifests.pod_spec()}
        self._wait_answer(kinds.POD, probe, True, "admit pods to the world's namespace")

    def priority_class(self, value: int, preempts: bool) -> str:
        if (value, preempts) not in self._priority_classes:
            name = self._priority_classes[value, preempts] = self._stage.unique_name("priority")
            self._stage.create(kinds.PRIORITY_CLASS, manifests.priority_class(name, value, preempts))
            probe = {
                "metadata": {"generateName": "probe-"},
                "spec": {**manifests.pod_spec(), "priorityClassName": name},
            }
            self._wait_answer(kinds.POD, probe, True, f"admit pods of priority class {name}")
        return self._priority_classes[value, preempts]

    @contextmanager
    def denying(self, resource: str, name: str) -> Iterator[None]:
        denial = self._stage.unique_name("denial")
        # The denial covers this resource too, which a dry run can then ask about.
        probe = {"metadata": {"name": name}}
        manifest = manifests.denial(denial, self._stage.namespace, [resource, kinds.CONFIG_MAP.plural], name)
        with self._stage.action(f"deny writes to {resource} of {name}"):
            self._stage.create(kinds.WEBHOOK, manifest)
            self._wait_answer(kinds.CONFIG_MAP, probe, False, f"deny writes to {name}")
        yield
        with self._stage.action(f"allow writes to {resource} of {name} again"):
            self._stage.client.delete(kinds.WEBHOOK.path(name=denial))
            self._wait_answer(kinds.CONFIG_MAP, probe, True, f"allow writes to {name} again")

    def _wait_answer(self, kind: Kind, probe: Object, admitted: bool, what: str) -> None:
        if not poll(lambda: (not self._refusal(kind, probe)) == admitted, self._stage.timeout_s):
            raise SetupError(f"The API server does not {what}. {self._refusal(kind, probe)}".strip())

    def _refusal(self, kind: Kind, probe: Object) -> str:
        try:
            self._stage.client.request("POST", kind.path(self._stage.namespace), probe, {"dryRun": "All"})
        except ApiError as error:
            return str(error)
        return ""
