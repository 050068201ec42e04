"""Stopping a static pod of the user's cluster, which --disruptive allows.

A helper pod on its node keeps the manifest aside for as long as the helper lives. So whatever removes the
run's objects also brings the component back, and so does the helper's own deadline.
"""

from collections.abc import Callable
from contextlib import suppress

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError, Client
from conformance.api.kinds import Object
from conformance.base import timeouts
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.providers.existing.components import SYSTEM, pods_of

_INTERVAL_S = 0.3


class Outage:
    def __init__(self, client: Client, component: str, namespace: str, image: str, timeout_s: float) -> None:
        self._client, self._component, self._namespace, self._image = client, component, namespace, image
        self._timeout_s = timeout_s
        self._helpers: list[str] = []
        self._leader: str | None = None
        self._instances = 0

    def begin(self) -> None:
        pods = pods_of(self._client, self._component)
        self._instances, self._leader = len(pods), self._holder()
        labels = {"pod-security.kubernetes.io/enforce": "privileged"}
        self._client.create(kinds.NAMESPACE, {"metadata": {"name": self._namespace, "labels": labels}})
        # The controller manager, which would make it, may be stopped. Or it may be quicker.
        with suppress(ApiError):
            self._client.create(kinds.SERVICE_ACCOUNT, {"metadata": {"name": "default"}}, self._namespace)
        for pod in pods:
            helper = self._client.create(kinds.POD, self._helper(pod["spec"]["nodeName"]), self._namespace)
            self._helpers.append(kinds.POD.path_of(helper))
        self._wait("stop", lambda: not pods_of(self._client, self._component))

    def end(self) -> None:
        def serves() -> bool:
            ready = [pod for pod in pods_of(self._client, self._component) if objects.holds(pod, "Ready")]
            return len(ready) == self._instances and (
                not self._leader or self._holder() not in (None, self._leader)
            )

        for helper in self._helpers:
            self._client.delete(helper)
        self._wait("start again", serves)

    def _holder(self) -> str | None:
        lease = self._client.get(kinds.LEASE.path(SYSTEM, self._component))
        return (lease["spec"].get("holderIdentity") or None) if lease else None

    def _helper(self, node: str) -> Object:
        pod = manifests.template("outage_helper")
        pod["spec"] |= {"nodeName": node, "activeDeadlineSeconds": timeouts.OUTAGE_S}
        (container,) = pod["spec"]["containers"]
        container |= {"image": self._image, "args": [self._component]}
        return pod

    def _wait(self, what: str, holds: Callable[[], bool]) -> None:
        if not poll(holds, self._timeout_s, _INTERVAL_S):
            raise SetupError(
                f"{self._component} did not {what} in {self._timeout_s:g} s. Its manifest must be "
                f"/etc/kubernetes/manifests/{self._component}.yaml, "
                f"and its node must be able to run {self._image}."
            )
