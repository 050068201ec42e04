"""Learns about the user's cluster and checks that the suite can use it, before anything is written there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from http import HTTPStatus

from conformance.api import kinds, objects
from conformance.api.client import ApiError, Client, TlsFailed, Unreachable
from conformance.api.kinds import Kind, Object
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, KUBE_COMPONENTS, SCHEDULER
from conformance.base.errors import SetupError, UsageError, did_you_mean
from conformance.base.gates import CLEAR, NOMINATE, gate_components, gate_name, gates_in
from conformance.base.versions import Version
from conformance.configuration.profiles import DEFAULT_SCHEDULER
from conformance.providers.cluster import UNKNOWN, ComponentFacts
from conformance.providers.existing.components import is_static, pods_of, read_metrics
from conformance.providers.options import ClusterOptions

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
_REVIEW = Kind("SelfSubjectAccessReview", "authorization.k8s.io/v1", "selfsubjectaccessreviews")


@dataclass(frozen=True)
class Survey:
    version: Version
    """The scheduler's version if it can be read, or else the API server's."""
    components: Mapping[str, ComponentFacts]
    flagged: Mapping[str, frozenset[str]]
    """The gates on the command line of each component that runs as a pod."""
    is_static: bool
    """Whether the scheduler and the controller manager run as static pods."""
    nodes: tuple[str, ...]
    storage_class: Object | None

    @classmethod
    def take(cls, client: Client, options: ClusterOptions) -> "Survey":
        api_version = _api_version(client)
        _check_access(client, options.is_disruptive)
        pods = {name: pods_of(client, name) for name in KUBE_COMPONENTS}
        components = {name: _facts(client, name, pods[name], api_version) for name in KUBE_COMPONENTS}
        scheduler = components[SCHEDULER].version
        version = Version.parse(api_version if scheduler == UNKNOWN else scheduler)
        if options.configuration.scheduler_name != DEFAULT_SCHEDULER:
            # What kube-scheduler reports need not hold for a scheduler of another name.
            pods[SCHEDULER], components[SCHEDULER] = [], _unread(SCHEDULER, UNKNOWN)
        flagged = {
            name: frozenset(gate for pod in own for gate in gates_in(_command_line(pod)))
            for name, own in pods.items()
            if own
        }
        return cls(
            version,
            components,
            flagged,
            all(pods[name] and all(map(is_static, pods[name])) for name in (SCHEDULER, CONTROLLER_MANAGER)),
            _nodes(client, options.node_selector),
            _storage_class(client, options.storage_class) if options.storage_class else None,
        )

    def is_readable(self, component: str) -> bool:
        return any(isinstance(on, bool) for on in self.components[component].gates.values())


def _api_version(client: Client) -> str:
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
        raise _user_refused(client, error) from None


def _user_refused(client: Client, error: ApiError) -> SetupError:
    return SetupError(
        f"{client.configuration.host} does not accept the context's user. Log in again. {error}"
    )


def _check_access(client: Client, is_disruptive: bool) -> None:
    def may(kind: Kind, verb: str) -> bool:
        group, (resource, _, subresource) = kind.api_version.rpartition("/")[0], kind.plural.partition("/")
        attributes = {"group": group, "resource": resource, "subresource": subresource, "verb": verb}
        review = client.request("POST", _REVIEW.path(), {"spec": {"resourceAttributes": attributes}})
        return bool(review["status"]["allowed"])

    needed = _ACCESS | ({kinds.NODE: (*_READ, "patch")} if is_disruptive else {})
    try:
        denied = {kind: [verb for verb in verbs if not may(kind, verb)] for kind, verbs in needed.items()}
    except ApiError as error:
        raise _user_refused(client, error) from None
    if lines := [f"    {kind.plural}: {', '.join(verbs)}" for kind, verbs in denied.items() if verbs]:
        raise SetupError(
            "The context's user lacks rights that the suite needs, in all namespaces. Nothing was changed. "
            "Grant these, or name a context that has them:\n" + "\n".join(lines)
        )


def _facts(client: Client, component: str, pods: list[Object], api_version: str) -> ComponentFacts:
    """Return what a component reports. It is unknown if its instances differ, since any of them may act."""
    try:
        found = [
            ComponentFacts.from_metrics(component, each) for each in read_metrics(client, component, pods)
        ]
    except SetupError:
        found = []
    if found and all(each == found[0] for each in found):
        return found[0]
    return _unread(component, api_version if component == API_SERVER else UNKNOWN)


def _unread(component: str, version: str) -> ComponentFacts:
    # A component has many more gates, but every report shows these two.
    gates = {gate_name(gate): UNKNOWN for gate in (NOMINATE, CLEAR) if component in gate_components(gate)}
    return ComponentFacts(version, gates)


def _command_line(pod: Object) -> list[str]:
    container = pod["spec"]["containers"][0]
    return [*container.get("command", []), *container.get("args", [])]


def _nodes(client: Client, selector: str) -> tuple[str, ...]:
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
            f"--node-selector {selector} matches no node. `kubectl get nodes --show-labels` shows what does."
        )
    usable = [
        node for node in selected if objects.is_open(node) and objects.labels(node).get(objects.OS) == "linux"
    ]
    if not usable:
        raise SetupError(
            f"None of the {len(selected)} nodes runs Linux and is Ready, uncordoned and untainted."
        )
    return tuple(map(objects.name, usable))


def _storage_class(client: Client, name: str) -> Object:
    classes = {objects.name(each): each for each in client.items(kinds.STORAGE_CLASS)}
    if name not in classes:
        raise UsageError(
            f"--storage-class {name} is not on this cluster.{did_you_mean(name, classes) or ' It has none.'}"
        )
    if classes[name]["provisioner"] == "kubernetes.io/no-provisioner":
        raise UsageError(f"--storage-class {name} has no provisioner. Name a class that makes volumes.")
    if free := objects.free_volumes(client.items(kinds.VOLUME), name):
        raise UsageError(
            f"--storage-class {name} has an unclaimed volume, {free[0]}, which a scenario's claim could take "
            "and then delete. Name a class that has none."
        )
    return classes[name]
