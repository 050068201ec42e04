from tests.controls.control import ON_FIRST, ON_SECOND, Control, of_release
from tests.support.runs import NEWEST

NO_INIT = "BlindTo Pod.spec.initContainers"
NO_AFFINITY = "Without InterPodAffinity"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
NO_SPREAD = "WithoutScore PodTopologySpread"

CONTROLS = {
    "score.strategy-chooses-node[strategy=most]": Control(
        "WithoutPluginArgs", "scored to be bound to node-2, but it was bound to node-3"
    ),
    "score.resident-counts-in-full[resident=sidecars]": Control(NO_INIT, f"scored {ON_SECOND}"),
    "score.pod-counts-in-full[pod=sidecars]": Control(NO_INIT, f"sized {ON_SECOND}"),
    "score.pod-level-requests-of-pod": of_release(f"sized {ON_SECOND}"),
    "score.pod-level-requests-of-resident": Control("BlindTo Pod.spec.resources", f"scored {ON_SECOND}"),
    "score.pod-level-requests-follow-gate[gate=off]": Control(
        "Fault", f"scored {ON_SECOND}", told={"gate": True}, release="1.37.2"
    ),
    "score.balance-evens-out-node": Control("Without NodeResourcesBalancedAllocation", f"scored {ON_SECOND}"),
    "score.balance-judges-result": of_release(f"scored {ON_SECOND}", release=NEWEST),
    "score.balance-judges-change": of_release(f"scored {ON_SECOND}"),
    "score.best-effort-pods-ignore-balance": Control("AsksForLittle", f"best-effort-1 {ON_SECOND}"),
    "score.soft-taints-are-counted": Control(
        "SeesOnlyFirst Pod.spec.tolerations", f"pod tolerant {ON_FIRST}"
    ),
    "score.node-preferences-add-up": Control("WithoutScore NodeAffinity", f"by-sum {ON_SECOND}"),
    "score.added-preference-steers-profile": Control(
        "WithoutPluginArgs", "steered to be bound to node-1, but it was bound to node-2"
    ),
    "score.image-draws-pod": Control("SeesOnlyFirst Node.status.images.names", f"tagged {ON_SECOND}"),
    "score.init-image-draws-pod": Control(NO_INIT, f"init {ON_SECOND}"),
    "score.image-volume-counts-like-container[node=nearly-empty]": Control(
        "BlindTo Pod.spec.volumes", f"volume {ON_SECOND}", release=NEWEST
    ),
    "score.pod-preferences-add-up": Control(
        f"SeesOnlyFirst Pod.spec.affinity.podAntiAffinity.{PREFERRED}", f"repelled {ON_SECOND}"
    ),
    "score.resident-rule-steers-pod[rule=required-affinity]": Control(NO_AFFINITY, f"matching {ON_SECOND}"),
    "score.preference-selects-namespaces[selector=not-in]": of_release(f"drawn {ON_SECOND}"),
    "score.soft-spread-prefers-emptier-domain": Control(
        "SeesOnlyFirst Pod.spec.topologySpreadConstraints", "spread to be bound to node-4, but"
    ),
    "score.soft-spread-reads-selector[selector=empty]": of_release(f"spread {ON_SECOND}"),
    "score.workload-spreads-by-default[kind=replica-set]": Control(NO_SPREAD, "went to node-1 and node-1"),
    "score.changed-node-is-scored-anew": Control(
        "SeesNoChangeOf Node.status.images", f"image-removed {ON_FIRST}"
    ),
    "score.resident-rule-steers-pod[rule=preferred-affinity]": Control(
        f"SeesOnlyFirstOfPlaced Pod.spec.affinity.podAffinity.{PREFERRED}", f"matching {ON_SECOND}"
    ),
}
