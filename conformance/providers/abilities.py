"""Lists what a scenario may need, and explains why a provider or a storage back end cannot offer it."""

from collections.abc import Iterable, Mapping
from enum import StrEnum

from conformance.base.errors import CannotRun


class Ability(StrEnum):
    """Something that a scenario needs and that not every provider can give."""

    HOLD_ONE_CLAIM = "hold-one-claim"
    """Provision one PVC while the provisioning of another PVC of the same StorageClass stays blocked."""
    SCRIPT_PROVISIONER = "script-provisioner"
    """Make the provisioner reject or fail a PVC, or use the wrong topology, or set its capacity."""
    PUBLISH_CAPACITY = "publish-capacity"
    """Control whether a driver has CSIStorageCapacity objects, and what they say."""
    INSTALL_DRIVER = "install-driver"
    """Make up a CSI driver or its volumes, remove a driver from a node, and install it again."""
    HOLD_DETACH = "hold-detach"
    """Attach volumes and block a detach, whether or not a node mounts them."""
    SCRIPT_ATTACHER = "script-attacher"
    """Attach volumes, and block or fail an attach, an unmount or a detach."""
    CHANGE_NODE = "change-node"
    """Cordon, taint or label a node, or use one of its host ports."""
    ADD_NODE = "add-node"
    """Add a node after pods have been created."""
    SIZE_NODE = "size-node"
    """Set a node's resources, so that pods can request amounts and not fractions of a node."""
    MANY_NODES = "many-nodes"
    """Use more than three nodes."""
    SCRIPT_KUBELET = "script-kubelet"
    """Make a node or a pod report what the scenario says, or have a node run what no real kubelet would."""
    RESTART_KUBELET = "restart-kubelet"
    """Restart the real kubelets, on kind."""
    RUN_KUBEADM = "run-kubeadm"
    """Use a separate cluster whose control plane kubeadm runs and upgrades. The suite cannot restart it."""
    ADD_NAMESPACE = "add-namespace"
    """Create namespaces besides the world's own."""
    APPLY_CLUSTER_WIDE = "apply-cluster-wide"
    """Apply manifests that act beyond a namespace, such as PVs, webhooks and PVCs with no StorageClass."""
    EVEN_NODES = "even-nodes"
    """Use nodes that are identical and empty, so that a small difference decides their scores."""
    DEFAULT_SCORES = "default-scores"
    """The scheduler scores nodes with its default plugins and weights."""
    HOLD_PREBIND = "hold-prebind"
    """A pod stays in PreBind for as long as the scenario blocks the provisioning of its PVC."""
    FORCE_DETACH = "force-detach"
    """A volume is detached from a dead node after six minutes."""
    VERIFY_ATTACHMENTS = "verify-attachments"
    """The attach/detach controller periodically checks that its volumes are still attached."""
    DELETE_NODE = "delete-node"
    FAIL_NODE = "fail-node"
    """Make a node act as if its kubelet had died."""
    RELABEL_NODE = "relabel-node"
    HOLD_TERMINATION = "hold-termination"
    """Keep a deleted pod terminating until the scenario lets it end."""
    END_POD = "end-pod"
    """Let a pod run to completion."""
    RESTART_COMPONENT = "restart-component"
    """Stop and start the programs of the control plane."""
    CHANGE_RELEASE = "change-release"
    """Run a component from the release that --upgrade-from names."""
    CHANGE_MINOR = "change-minor"
    """Run a component from an earlier minor release, and not just another build of the same minor."""
    SECOND_SCHEDULER = "second-scheduler"
    """Run two schedulers that elect a leader."""
    SECOND_API_SERVER = "second-api-server"
    """Run two API servers on one etcd, behind one address."""
    SERVE_ALL_APIS = "serve-all-apis"
    """The API server also serves its alpha and beta APIs."""
    HOLD_FILTER = "hold-filter"
    """Block the scheduler in the middle of a scheduling attempt, through an extender."""
    ASK_SCHEDULER = "ask-scheduler"
    """Learn where the scheduler would put a test pod, which an extender stops before it is bound."""
    CONFIGURE_SCHEDULER = "configure-scheduler"
    """Change the KubeSchedulerConfiguration. The `scheduler` argument of `scenario` implies it."""
    CONFIGURE_CONTROLLER_MANAGER = "configure-controller-manager"
    """Give kube-controller-manager flags. The `controller_manager` argument of `scenario` implies it."""
    DETECT_STALL = "detect-stall"
    """Read the scheduler's queue and restart the scheduler, while nobody else writes to the cluster."""
    OWN_CLUSTER = "own-cluster"
    """Use a cluster that is made for this case and deleted after it, since a component may crash."""
    TRACE_SCHEDULER = "trace-scheduler"
    """Read the scheduler's attempts, API writes and metrics."""
    INJECT_FAULT = "inject-fault"
    """Fail or delay the API writes and watches of the scheduler and the controllers, through a proxy."""
    BEAR_LOAD = "bear-load"
    """Use a separate cluster that is tuned for thousands of pods. Its nodes do not start the pods."""
    DRAIN = "drain"
    """Use a separate cluster with disruption budgets, whose nodes a drainer may empty."""
    AUTOSCALE = "autoscale"
    """Use a separate cluster with the Cluster Autoscaler that --autoscaler names."""
    RUN_STEPS = "play-steps"
    """Create, break and delete nodes, drivers and attachments freely."""


Lacks = Mapping[Ability, str]
"""Maps each ability that is missing to the reason, which completes "Needs ABILITY, but ..."."""


def because(why: str, *abilities: Ability) -> dict[Ability, str]:
    return dict.fromkeys(abilities, why)


def require(needs: Iterable[Ability], lacks: Lacks) -> None:
    if unmet := sorted(lacks.keys() & set(needs)):
        raise CannotRun(" ".join(f"Needs {need}, but {lacks[need]}." for need in unmet))


OF_FAKE_NODES = frozenset({
    Ability.SCRIPT_KUBELET, Ability.DELETE_NODE, Ability.FAIL_NODE, Ability.RUN_STEPS,
    Ability.BEAR_LOAD, Ability.DRAIN, Ability.AUTOSCALE, Ability.SECOND_API_SERVER,
})  # fmt: skip
"""The abilities that no real kubelet can offer. A kubelet also knows only one API server."""

OF_CENTRAL_PROVISIONER = frozenset(
    {Ability.DELETE_NODE, Ability.INSTALL_DRIVER, Ability.AUTOSCALE, Ability.RUN_STEPS}
)
"""Each real provisioner runs for one node, so none would handle a node that is gone or has no driver."""
