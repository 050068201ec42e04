from tests.controls.control import (
    NOT_REFUSED,
    ON_FIRST,
    ON_SECOND,
    REFUSED,
    STALLED,
    STUCK,
    Control,
    of_release,
)
from tests.support.runs import NEWEST

BOUND = f"{NOT_REFUSED} bound"
NO_FIT, NO_PORTS, NO_TAINTS = "Without NodeResourcesFit", "Without NodePorts", "Without TaintToleration"
NO_AFFINITY, NO_SPREAD = "Without InterPodAffinity", "Without PodTopologySpread"
NO_FEATURES = "Without NodeDeclaredFeatures"
TERMS = "Pod.spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution"
ANTI_TERMS = "Pod.spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution"
CONSTRAINTS = "Pod.spec.topologySpreadConstraints"

CONTROLS = {
    "filter.resource-is-counted[resource=hugepages]": Control(NO_FIT, f"too-large {BOUND}"),
    "filter.pod-size-adds-up[pod=sidecar]": Control("BlindTo Pod.spec.initContainers", f"sized {ON_SECOND}"),
    "filter.overhead-is-counted": Control("BlindTo Pod.spec.overhead", f"sized {ON_SECOND}"),
    "filter.pod-level-requests-are-counted": Control(
        "Fault", f"sized {ON_SECOND}", gates={"kube-scheduler:PodLevelResources": False}
    ),
    "filter.huge-amount-does-not-wrap[amount=sum-of-residents]": of_release(f"surplus {BOUND}"),
    "filter.resizing-pod-counts-at-its-larger-size[resize=shrinking]": Control(
        "Fault", f"too-large {BOUND}", gates={"kube-scheduler:InPlacePodVerticalScaling": False}
    ),
    "filter.shrinking-wakes-pod[shrinks=resident]": Control("BlindToUpdates Pod", f"blocked {STALLED}"),
    "filter.host-port-is-given-once[by=address]": Control(NO_PORTS, f"rival {BOUND}"),
    "filter.sidecar-holds-host-port[sidecar_of=holder]": Control(
        "BlindTo Pod.spec.initContainers", f"rival {BOUND}"
    ),
    "filter.toleration-must-match[by=value]": Control(NO_TAINTS, f"intolerant {BOUND}"),
    "filter.refusal-hides-taint": of_release("the refusal to hide the taint, but", release="1.33.4"),
    "filter.lifted-taint-wakes-pod[bar=taint,lifted=removed]": Control(
        "BlindToUpdates Node", f"blocked {STALLED}"
    ),
    "filter.node-affinity-reads-labels[rule=greater]": Control("WithoutFilter NodeAffinity", ON_SECOND),
    "filter.node-affinity-reads-names[rule=in]": Control("WithoutFilter NodeAffinity", ON_SECOND),
    "filter.impossible-node-affinity-is-refused[rule=missing-node]": Control(
        "Without NodeAffinity", "pod-1 to be refused, but"
    ),
    "filter.refusal-names-node-affinity": of_release(
        "the refusal to name NodeAffinity, but", release="1.31.4"
    ),
    "filter.added-affinity-confines-profile": Control("WithoutPluginArgs", f"confined {ON_FIRST}"),
    "filter.node-label-wakes-pod[rule_of=profile]": of_release(STALLED),
    "filter.new-node-wakes-pod[barred_by=cpu]": Control("BlindToNamed node-2", f"blocked {STUCK}"),
    "filter.larger-node-wakes-pod[resource=extended]": Control("BlindToUpdates Node", f"blocked {STALLED}"),
    "filter.declared-feature-is-required": Control(NO_FEATURES, f"container {ON_SECOND}", release=NEWEST),
    "filter.declared-features-follow-gate[gate=on]": Control(
        NO_FEATURES, f"container {ON_SECOND}", release="1.36.3"
    ),
    "filter.declared-feature-wakes-pod": Control(
        "BlindTo Node.status.declaredFeatures", f"blocked {STUCK}", release=NEWEST
    ),
    "filter.pod-limit-covers-sidecar-and-device[gate=off]": Control(
        "Fault", f"pod-1 {ON_SECOND}", told={"gate": True}, release=NEWEST
    ),
    "filter.pod-selector-is-read[selector=not-in]": Control(NO_SPREAD, f"spread {ON_FIRST}"),
    "filter.empty-selector-matches-all[kind=spread]": of_release(f"empty {ON_FIRST}"),
    "filter.affinity-selects-namespaces[namespaces=not-in]": of_release(
        "anti-affinity-to-red to be accepted by node-2, but it was refused"
    ),
    "filter.affinity-label-keys[keys=match]": Control(NO_AFFINITY, f"pod-3 {ON_SECOND}"),
    "filter.affinity-spans-its-domain": Control(
        NO_AFFINITY, "second to be bound to node-2, but it was bound to node-3"
    ),
    "filter.hostname-fast-path-agrees": Control(
        NO_AFFINITY, "second to be bound to node-2, but it was bound to node-3", release=NEWEST
    ),
    "filter.partner-wakes-pod[partner=created]": Control("BlindToUpdates Pod", f"blocked {STALLED}"),
    "filter.other-namespace-wakes-pod[change=partner-labelled]": of_release(STALLED),
    "filter.spread-allows-max-skew": Control(NO_SPREAD, f"pod-3 {ON_SECOND}"),
    "filter.spread-keeps-every-constraint": Control(
        NO_SPREAD, "by-rack to be bound to node-4, but it was bound to node-3"
    ),
    "filter.spread-waits-for-min-domains": Control(NO_SPREAD, f"blocked {BOUND}"),
    "filter.spread-policy-decides-zones[gate=on,policy=affinity]": Control(NO_SPREAD, f"ignore {BOUND}"),
    "filter.spread-label-keys[gate=on,merge=on]": Control("IgnoresMatchLabelKeys", f"first {ON_SECOND}"),
    "filter.default-constraint-holds-service": Control(
        "WithoutFilter PodTopologySpread", f"second {ON_SECOND}"
    ),
    "filter.spread-woken-by-lost-zone[node=deselected]": of_release(STALLED),
    "filter.spread-woken-by-pod-change[change=resident-deleted]": Control(
        "BlindToDeletionOf Pod", f"blocked {STALLED}"
    ),
    "filter.unrelated-change-wakes-nobody": Control(
        'Sees Pod.metadata.labels {"app":"web"}', "no refused pod to be tried again, but"
    ),
    "filter.spread-min-domains-is-met-exactly": Control(
        f"SeesOneMore {CONSTRAINTS}.minDomains", "equal to be accepted by node-3, but it was refused"
    ),
    "filter.spread-constraint-has-its-own-fields": Control(
        f"SeesOnlyFirst {CONSTRAINTS}", f"by-selector {ON_SECOND}"
    ),
    "filter.every-anti-affinity-term-counts[terms_of=resident]": Control(
        f"SeesOnlyFirstOfPlaced {ANTI_TERMS}", f"by-node {ON_SECOND}"
    ),
    "filter.every-anti-affinity-term-counts[terms_of=newcomer]": Control(
        f"SeesOnlyFirst {ANTI_TERMS}", f"by-node {ON_SECOND}"
    ),
    "filter.pod-selector-is-read[selector=two-expressions]": Control(
        f"SeesOnlyFirst {TERMS}.labelSelector.matchExpressions", f"pod affinity {ON_SECOND}"
    ),
    "filter.node-rules-hold-together": Control(
        "SeesOnlyFirst Pod.spec.nodeSelector", f"by-second-key {ON_SECOND}"
    ),
    "filter.host-port-is-given-once[by=protocol]": Control(
        "SeesOnlyFirstOfPlaced Pod.spec.containers.ports", f"rival {BOUND}"
    ),
    "filter.toleration-must-match[by=key]": Control(
        "SeesOnlyFirst Pod.spec.tolerations", f"tolerant {REFUSED}"
    ),
    "filter.toleration-must-match[by=every-taint]": Control(
        "SeesOnlyFirst Node.spec.taints", f"intolerant {BOUND}"
    ),
    "filter.pod-size-adds-up[pod=init-containers]": Control(
        "SeesOnlyFirst Pod.spec.initContainers", f"sized {ON_SECOND}"
    ),
    "filter.resource-is-counted[resource=memory]": Control(
        'Sees Node.status.allocatable.memory "3221225473"', f"too-large {BOUND}"
    ),
    "filter.changed-node-takes-no-more-pods": Control(
        "SeesNoChangeOf Node.status.allocatable", "to be bound to node-5, but it was bound to node-4"
    ),
    "filter.relabelled-pod-counts-anew": Control("SeesNoChangeOf Pod.metadata.labels", f"drawn {ON_SECOND}"),
    "filter.moved-node-takes-its-pods-along": Control(
        "SeesNoChangeOf Node.metadata.labels conformance.test/rack",
        "repelled to be bound to node-1, but it was bound to node-3",
    ),
}

NEIGHBOURS = {
    "filter.other-namespace-wakes-pod[change=namespace-labelled]": (
        "filter.other-namespace-wakes-pod[change=partner-labelled]"
    ),
    "filter.spread-woken-by-lost-zone[node=deselected]": "filter.spread-woken-by-lost-zone[node=deleted]",
}
