"""Learns about the user's cluster and checks that the suite can use it, before anything is written there.

The API server's gates come from its /metrics. Those of the scheduler and the controller manager can be read
only if they run as pods in kube-system with kubeadm's labels, and if the user has a client certificate and
does not impersonate. Otherwise their version is `unknown`, and a case that depends on one of their gates is
skipped unless --feature-gates states it.
"""

import http.client
import ssl
from contextlib import closing
from dataclasses import replace
from http import HTTPStatus

from conformance.api import kinds, objects
from conformance.api.client import ApiError, Client, TlsFailed, Unreachable
from conformance.api.kinds import Kind, Object
from conformance.api.objects import SYSTEM
from conformance.base import timeouts
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, SCHEDULER
from conformance.base.errors import SetupError, UsageError, did_you_mean
from conformance.base.gates import CLEAR, NOMINATE, gate_components, gate_name
from conformance.providers.cluster import UNKNOWN, ComponentFacts

COMPONENT_LABEL = "component"

_PORTS = {SCHEDULER: 10259, CONTROLLER_MANAGER: 10257}
_READ, _WRITE = ("list", "watch"), ("list", "watch", "get", "create", "patch", "delete")
_ACCESS: dict[Kind, tuple[str, ...]] = {
    **dict.fromkeys((kinds.NODE, kinds.ATTACHMENT), _READ),
    **dict.fromkeys((kinds.CLAIM, kinds.VOLUME), (*_WRITE, "update")),
    **dict.fromkeys((kinds.NAMESPACE, kinds.POD, kinds.EVENT, kinds.CAPACITY, kinds.CSI_DRIVER), _WRITE),
    **dict.fromkeys(
        (kinds.STORAGE_CLASS, kinds.PRIORITY_CLASS, kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.JOB), _WRITE
    ),
    **dict.fromkeys((kinds.WEBHOOK, kinds.DEVICE_CLAIM, kinds.DEVICE_CLASS, kinds.DEVICE_SLICE), _WRITE),
    kinds.CONFIG_MAP: ("create",),
    replace(kinds.POD, plural="pods/binding"): ("create",),
    replace(kinds.POD, plural="pods/status"): ("patch",),
}
_USER_REFUSED = "does not accept the context's user. Log in again."
_REVIEW = Kind("SelfSubjectAccessReview", "authorization.k8s.io/v1", "selfsubjectaccessreviews")


def pods_of(client: Client, component: str) -> list[Object]:
    return client.items(kinds.POD, SYSTEM, labels=f"{COMPONENT_LABEL}={component}")


def api_version(client: Client) -> str:
    server = client.configuration.host
    try:
        return str(client.request("GET", "/version")["gitVersion"]).removeprefix("v")
    except (KeyError, TypeError):
        raise SetupError(
            f"{server} is not a Kubernetes API server. Check the context with kubectl."
        ) from None
    except TlsFailed as error:
        raise SetupError(
            f"The TLS connection to {server} failed. Check the context's certificate-authority, "
            f"tls-server-name and client certificate. {error}"
        ) from None
    except Unreachable as error:
        raise SetupError(f"{server} does not answer. Check the context with kubectl. {error}") from None
    except ApiError as error:
        raise SetupError(f"{server} {_USER_REFUSED} {error}") from None


def check_access(client: Client, is_disruptive: bool) -> None:
    def may(kind: Kind, verb: str) -> bool:
        group, (resource, _, subresource) = kind.api_version.rpartition("/")[0], kind.plural.partition("/")
        attributes = {"group": group, "resource": resource, "subresource": subresource, "verb": verb}
        review = client.request("POST", _REVIEW.path(), {"spec": {"resourceAttributes": attributes}})
        return bool(review["status"]["allowed"])

    needed = _ACCESS | ({kinds.NODE: (*_READ, "patch")} if is_disruptive else {})
    try:
        denied = {kind: [verb for verb in verbs if not may(kind, verb)] for kind, verbs in needed.items()}
    except ApiError as error:
        raise SetupError(f"{client.configuration.host} {_USER_REFUSED} {error}") from None
    if lines := [f"    {kind.plural}: {', '.join(verbs)}" for kind, verbs in denied.items() if verbs]:
        raise SetupError(
            "The context's user lacks rights that the suite needs, in all namespaces. Nothing was changed. "
            "Grant these, or name a context that has them:\n" + "\n".join(lines)
        )


def reported_facts(client: Client, component: str, pods: list[Object]) -> ComponentFacts | None:
    """Return a component's version and gates, or None if they are unreadable or differ between its pods."""
    from kubernetes.client.exceptions import ApiException

    try:
        if component == API_SERVER:
            pages = [client.read("GET", "/metrics").decode()]
        # The `kubernetes` package's port forward cannot impersonate, so it would exceed the context's rights.
        elif client.is_impersonating or not client.configuration.cert_file:
            return None
        else:
            pages = [_through_tunnel(client, pod, _PORTS[component]) for pod in pods]
        found = [ComponentFacts.from_metrics(component, page) for page in pages]
    except (SetupError, ApiException, OSError, http.client.HTTPException):
        return None
    return found[0] if found and all(each == found[0] for each in found) else None


def _through_tunnel(client: Client, pod: Object, port: int) -> str:
    """Read /metrics through a port forward, since the component listens only on its node's loopback.

    The component's self-signed certificate cannot be verified, so send a client certificate, never a token.
    """
    from kubernetes.stream.ws_client import portforward_call

    configuration = client.configuration
    url = f"{configuration.host}{kinds.POD.path_of(pod)}/portforward"
    protocol = {"sec-websocket-protocol": "v4.channel.k8s.io"}
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.load_cert_chain(configuration.cert_file, configuration.key_file)
    query = [("ports", str(port))]
    tunnel = portforward_call(configuration, "GET", url, query_params=query, headers=protocol)
    with closing(tunnel), closing(http.client.HTTPConnection("localhost")) as connection:
        plain = tunnel.socket(port).dup()
        plain.settimeout(timeouts.PORT_FORWARD_S)
        connection.sock = context.wrap_socket(plain)
        connection.request("GET", "/metrics")
        with connection.getresponse() as response:
            if response.status != http.client.OK:
                raise http.client.HTTPException(response.reason)
            return response.read().decode()


def unread_facts(component: str, version: str) -> ComponentFacts:
    # A component has many more feature gates, but a run's results always show these two.
    gates = {gate_name(gate): UNKNOWN for gate in (NOMINATE, CLEAR) if component in gate_components(gate)}
    return ComponentFacts(version, gates)


def usable_nodes(client: Client, selector: str) -> tuple[str, ...]:
    try:
        selected = client.items(kinds.NODE, labels=selector)
    except ApiError as error:
        if error.status != HTTPStatus.BAD_REQUEST:
            raise
        raise UsageError(
            f"--node-selector {selector} is not a label selector. Write one like pool=test. {error.message}"
        ) from None
    if selector and not selected:
        raise UsageError(
            f"--node-selector {selector} matches no node. `kubectl get nodes --show-labels` lists labels."
        )
    usable = [
        node for node in selected if objects.is_open(node) and objects.labels(node).get(objects.OS) == "linux"
    ]
    if not usable:
        raise SetupError(
            f"None of the {len(selected)} nodes runs Linux and is Ready, uncordoned and untainted."
        )
    return tuple(map(objects.name, usable))


def usable_class(client: Client, name: str) -> Object:
    classes = {objects.name(each): each for each in client.items(kinds.STORAGE_CLASS)}
    if name not in classes:
        raise UsageError(
            f"--storage-class {name} is not on this cluster.{did_you_mean(name, classes) or ' It has none.'}"
        )
    if classes[name]["provisioner"] == "kubernetes.io/no-provisioner":
        raise UsageError(f"--storage-class {name} has no provisioner. Name a StorageClass that has one.")
    if free := objects.free_volumes(client.items(kinds.VOLUME), name):
        raise UsageError(
            f"--storage-class {name} has an unclaimed volume, {free[0]}, which a scenario's claim could take "
            "and then delete. Name a StorageClass with no unclaimed volume."
        )
    return classes[name]
