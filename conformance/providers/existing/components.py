"""The control plane of the user's cluster, as far as it shows: as pods in kube-system, like kubeadm's."""

import http.client
import ssl
from contextlib import closing

from conformance.api import kinds, objects
from conformance.api.client import ApiError, Client
from conformance.api.kinds import Object
from conformance.base import timeouts
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, SCHEDULER

SYSTEM = "kube-system"
COMPONENT = "component"
"""The label."""

_PORTS = {SCHEDULER: 10259, CONTROLLER_MANAGER: 10257}


def pods_of(client: Client, component: str) -> list[Object]:
    return client.items(kinds.POD, SYSTEM, labels=f"{COMPONENT}={component}")


def is_static(pod: Object) -> bool:
    return "kubernetes.io/config.mirror" in objects.annotations(pod)


def read_metrics(client: Client, component: str, pods: list[Object]) -> list[str]:
    """Those of each instance, or nothing if one cannot be read."""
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
    """It listens on its node's loopback, with a certificate that nobody has signed.

    So it is shown the user's certificate, which gives nothing away, and never a token.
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
