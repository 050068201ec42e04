"""What a scenario may need, and why a provider or a storage back end cannot give it."""

from collections.abc import Iterable, Mapping
from enum import StrEnum

from conformance.base.errors import CannotRun


class Ability(StrEnum):
    """Something that a scenario needs and that not every provider can give."""

    HOLD_ONE_CLAIM = "hold-one-claim"
    """Answer one claim while another of the same storage stays held."""
    SCRIPT_PROVISIONER = "script-provisioner"
    """Make the provisioner reject, fail or misplace a claim at will, or size its pools."""
    PUBLISH_CAPACITY = "publish-capacity"
    """Write or withhold a driver's capacity objects."""
    INSTALL_DRIVER = "install-driver"
    """Take a driver off a node, and put it back."""
    HOLD_DETACH = "hold-detach"
    """Attach volumes and hold a detach, whether or not a node mounts them."""
    SCRIPT_ATTACHER = "script-attacher"
    """Attach volumes, and hold or fail an attach, an unmount or a detach."""
    CHANGE_NODE = "change-node"
    """Cordon, taint or label a node, or take one of its ports."""
    ADD_NODE = "add-node"
    """Lease a node when there are pods already."""
    SIZE_NODE = "size-node"
    """Give a node its resources, so that pods can ask for amounts and not for shares."""
    ADD_NAMESPACE = "add-namespace"
    APPLY_CLUSTER_WIDE = "apply-cluster-wide"
    """Apply manifests that reach beyond a namespace: volumes, claims with no class, webhooks and the like."""
    EVEN_NODES = "even-nodes"
    """Nodes are alike and empty, so that a small difference decides their scores."""
    DEFAULT_SCORES = "default-scores"
    """The scheduler weighs nodes as it does by default: it spreads pods, for one."""
    HOLD_PREBIND = "hold-prebind"
    """A pod stays in PreBind for as long as its claim is held."""
    FORCE_DETACH = "force-detach"
    """A volume is detached from a dead node after six minutes."""
    VERIFY_ATTACHMENTS = "verify-attachments"
    """The attach/detach controller checks now and then that its volumes are still attached."""
    DELETE_NODE = "delete-node"
    FAIL_NODE = "fail-node"
    RELABEL_NODE = "relabel-node"
    HOLD_TERMINATION = "hold-termination"
    END_POD = "end-pod"
    """Let a pod run to its end."""
    RESTART_COMPONENT = "restart-component"
    CHANGE_RELEASE = "change-release"
    """Run a component from the release that --upgrade-from names."""
    CHANGE_MINOR = "change-minor"
    """The same, where another build of one minor would prove nothing."""
    SECOND_SCHEDULER = "second-scheduler"
    """Two schedulers that elect a leader."""
    SECOND_API_SERVER = "second-api-server"
    """Two API servers on one etcd, behind one address."""
    SERVE_ALL_APIS = "serve-all-apis"
    """Alpha and beta APIs are served too."""
    HOLD_FILTER = "hold-filter"
    """Hold the scheduler in the middle of an attempt, through an extender."""
    ASK_SCHEDULER = "ask-scheduler"
    """Learn what the scheduler would do with a pod, through an extender and its log."""
    CONFIGURE_SCHEDULER = "configure-scheduler"
    CONFIGURE_CONTROLLER_MANAGER = "configure-controller-manager"
    DETECT_STALL = "detect-stall"
    """Read the scheduler's queue, restart it, and count on nobody else writing meanwhile."""
    OWN_CLUSTER = "own-cluster"
    """A cluster that is made for this case and thrown away after it, since a component may crash."""
    TRACE_SCHEDULER = "trace-scheduler"
    """Read the scheduler's attempts, API writes and metrics."""
    INJECT_FAULT = "inject-fault"
    """Disturb what the scheduler and the controllers write and hear, through a relay."""
    BEAR_LOAD = "bear-load"
    """A cluster of its own, tuned for thousands of pods, which its nodes do not start."""
    DRAIN = "drain"
    """A cluster of its own, with disruption budgets, whose nodes a drainer may empty."""
    AUTOSCALE = "autoscale"
    """A cluster of its own, and the Cluster Autoscaler that --autoscaler names."""
    RUN_STEPS = "play-steps"
    """Make and break nodes, drivers and attachments at will."""


Lacks = Mapping[Ability, str]
"""For each, a clause that says why."""


def because(why: str, *abilities: Ability) -> dict[Ability, str]:
    return dict.fromkeys(abilities, why)


def require(needs: Iterable[Ability], lacks: Lacks) -> None:
    if unmet := sorted(lacks.keys() & set(needs)):
        raise CannotRun(" ".join(f"Needs {need}, but {lacks[need]}." for need in unmet))


# kind and existing have these in common.
REAL_NODES_LACK = {
    **because("only --provider local can add any number of nodes", Ability.BEAR_LOAD, Ability.AUTOSCALE),
    **because(
        "real nodes and their kubelets stay as they are",
        Ability.DELETE_NODE,
        Ability.FAIL_NODE,
        Ability.SIZE_NODE,
        Ability.DRAIN,
        Ability.RUN_STEPS,
    ),
    **because(
        "a real kubelet takes no orders about a fake driver",
        Ability.INSTALL_DRIVER,
        Ability.SCRIPT_ATTACHER,
    ),
    **because(
        "this control plane cannot reach a helper on the suite's loopback",
        Ability.HOLD_FILTER,
        Ability.ASK_SCHEDULER,
        Ability.INJECT_FAULT,
        Ability.SECOND_API_SERVER,
    ),
}
