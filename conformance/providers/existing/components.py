"""Reads and stops the control plane of an existing cluster, where it runs as pods in kube-system."""

import http.client
import ssl
from collections.abc import Callable
from contextlib import closing, suppress

from conformance.api import kinds, manifests, objects
from conformance.api.client import ApiError, Client
from conformance.api.kinds import Object
from conformance.base import timeouts
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, SCHEDULER
from conformance.base.errors import SetupError
from conformance.base.polling import poll

SYSTEM = "kube-system"
COMPONENT_LABEL = "component"

_PORTS = {SCHEDULER: 10259, CONTROLLER_MANAGER: 10257}
_INTERVAL_S = 0.3


def pods_of(client: Client, component: str) -> list[Object]:
    return client.items(kinds.POD, SYSTEM, labels=f"{COMPONENT_LABEL}={component}")


def is_static(pod: Object) -> bool:
    return "kubernetes.io/config.mirror" in objects.annotations(pod)


def read_metrics(client: Client, component: str, pods: list[Object]) -> list[str]:
    """Return the /metrics page of each instance, or an empty list if any of them cannot be read."""
    from kubernetes.client.exceptions import ApiException

    try:
        if component == API_SERVER:
            return [client.read("GET", "/metrics").decode()]
        # The package's tunnel cannot impersonate, so it would go beyond such a context's rights.
        if client.is_impersonating or not client.configuration.cert_file:
            return []
        return [_through_tunnel(client, pod, _PORTS[component]) for pod in pods]
    except (ApiError, ApiException, OSError, http.client.HTTPException):
        return []


def _through_tunnel(client: Client, pod: Object, port: int) -> str:
    """Read /metrics through a port forward, since the component listens only on its node's loopback.

    Its certificate is self-signed, so it is sent the user's client certificate, and never a token.
    """
    from kubernetes.stream.ws_client import portforward_call

    configuration = client.configuration
    url = f"{configuration.host}{kinds.POD.path_of(pod)}/portforward"
    protocol = {"sec-websocket-protocol": "v4.channel.k8s.io"}
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.load_cert_chain(configuration.cert_file, configuration.key_file)
    tunnel = portforward_call(
        configuration, "GET", url, query_params=[("ports", str(port))], headers=protocol
    )
    with closing(tunnel), closing(http.client.HTTPConnection("localhost")) as connection:
        plain = tunnel.socket(port).dup()
        plain.settimeout(timeouts.PORT_FORWARD_S)
        connection.sock = context.wrap_socket(plain)
        connection.request("GET", "/metrics")
        with connection.getresponse() as response:
            if response.status != http.client.OK:
                raise http.client.HTTPException(response.reason)
            return response.read().decode()


class Outage:
    """Stops a static pod of the user's cluster, which only --disruptive allows.

    A helper pod on the same node moves the manifest away for as long as the helper runs. So the component
    comes back when anything deletes the run's objects, or at the latest at the helper's own deadline.
    """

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
        # The controller manager creates this account too, but it may be the component that is stopped.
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
