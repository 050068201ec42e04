"""The kinds of object that a step can make, and their traits, which are the properties that a step can set.

A step has a verb, which is a method of `StepRunner`, and the name of an object. `create` takes any number of
traits, and `update` takes one. A step may refer to a node, claim or volume that does not exist. An affinity
or spread term names a pod label and a topology, as in `red by node`, and no node has a `rack`. Widgets are an
extended resource.

A scenario with a gang also declares `Gang.NEEDS` and `Gang.GATES`. On 1.37 a refused gang stays in the
backoff queue, so its case never falls quiet and is not judged.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

NODE, POD, CLAIM, VOLUME = "node", "pod", "claim", "volume"
CLASS, DRIVER, CAPACITY, ATTACHMENT = "class", "driver", "capacity", "attachment"
NAMESPACE, BUDGET, SLICE, DEVICE_CLAIM, GANG = "namespace", "budget", "slice", "deviceclaim", "gang"
SINGLE = (CLASS, DRIVER, NAMESPACE)
"""A case has at most one of each, so their names have no number. NAMESPACE is the case's second namespace."""
SINCE = {SLICE: "1.34", DEVICE_CLAIM: "1.34", GANG: "1.36"}

ZONES = ("a", "b")
LABELS = ("red", "green", "blue", "grey")
# No node is in a rack.
TERMS = tuple(f"{label} by {domain}" for label in LABELS for domain in ("node", "zone", "rack"))
OPERATORS = ("matchLabels", "In", "NotIn", "Exists", "DoesNotExist", "empty", "absent")
NODE_TERMS = (
    *("zone In a", "zone NotIn a", "zone Exists", "zone DoesNotExist", "rank Gt 1", "rank Gt 2", "rank Lt 2"),
    *("name In node-1", "name In node-2", "name NotIn node-1", "name In node-99", "empty"),
)
EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
SIZES = (0, 1, 2, 3, 4, 8)
MOST = 16
SERVES, HOLDS, ABSENT = "serves", "holds", "is absent"

Traits = Mapping[str, Any]


@dataclass(frozen=True)
class Trait:
    default: Any
    phrase: str
    """The words that follow the object's name in a step's sentence, with {} for the value."""
    values: tuple[Any, ...] = ()
    names: str = ""
    """If set, the value is the name of an object of this kind, or None."""
    changes: bool = True
    at_creation: bool = True
    of: tuple[str, ...] = ()
    """The traits that this one modifies. It has no effect unless one of them is set."""
    is_mode: bool = False
    """Whether each value takes a different code path in Kubernetes. Sizes and names do not."""
    since: str = ""
    """The first release whose API has the field."""
    most: int = 0
    """Any number from 1 to this is allowed besides `values`, so that a case can meet a limit exactly."""

    @property
    def is_list(self) -> bool:
        return isinstance(self.default, tuple)


def _flag(phrase: str, changes: bool = True, at_creation: bool = True, of: tuple[str, ...] = ()) -> Trait:
    return Trait(False, phrase, (False, True), changes=changes, at_creation=at_creation, of=of)


def _terms(phrase: str) -> Trait:
    return Trait((), phrase, TERMS, changes=False)


def _amount(phrase: str, since: str = "") -> Trait:
    return Trait(0, phrase, SIZES, changes=False, since=since, most=MOST)


def _mode(phrase: str, *values: str | None, of: tuple[str, ...] = (), changes: bool = False) -> Trait:
    """Return a trait that is one of these values. The first is the default."""
    return Trait(values[0], phrase, values, changes=changes, of=of, is_mode=True)


def _node_terms(phrase: str) -> Trait:
    return Trait((), phrase, NODE_TERMS, changes=False, is_mode=True)


_AFFINITIES = ("affinity", "anti_affinity", "prefers", "avoids")
_SPREADS = ("spread", "soft_spread")
_PADDED = _flag("with a decoy first in each list", changes=False)
_MODELS = (None, "small", "large")

TRAITS: Mapping[str, Mapping[str, Trait]] = {
    NODE: {
        "zone": Trait("a", "in zone {}", (None, *ZONES)),
        "cpu": Trait(4, "with {} CPUs", SIZES, most=MOST),
        "memory": Trait(16, "with {} GiB of memory", (2, 4, 8, 16)),
        "widgets": Trait(0, "with {} widgets", SIZES),
        "pods": Trait(110, "with room for {} pods", (1, 2, 110), most=MOST),
        "special": _flag("labelled special"),
        "rank": Trait(None, "of rank {}", (None, 1, 2, 3)),
        "tainted": _flag("tainted"),
        "effect": _mode("to the effect {}", *EFFECTS, of=("tainted",), changes=True),
        "cordoned": _flag("cordoned"),
        "has_image": _flag("with the pods' image"),
        "volume_limit": Trait(None, "with a volume limit of {}", (None, 1, 2), most=MOST),
        "lacks_driver": _flag("without the driver"),
        "padded": _PADDED,
    },
    POD: {
        "on": Trait(None, "bound to {}", names=NODE),
        "elsewhere": _flag("in the second namespace", changes=False),
        "labels": Trait((), "labelled {}", LABELS),
        "revision": Trait(None, "of revision {}", (None, 1, 2)),
        "cpu": _amount("asking for {} CPUs"),
        "memory": _amount("asking for {} GiB of memory"),
        "widgets": _amount("asking for {} widgets"),
        "init_cpu": _amount("with an init container of {} CPUs"),
        "sidecar_cpu": _amount("with a sidecar of {} CPUs"),
        "pod_cpu": _amount("asking at pod level for {} more CPUs", since="1.32"),
        "overhead": Trait(0, "with an overhead of {} CPUs", (0, 1, 2), changes=False),
        "port": _flag("using the host port", changes=False),
        "port_of": _mode("through its {}", "container", "init container", "sidecar", of=("port",)),
        "address": _mode("at {}", None, "0.0.0.0", "10.0.0.1", "10.0.0.2", of=("port",)),
        "protocol": _mode("over {}", "TCP", "UDP", of=("port",)),
        "zone": Trait(None, "with node affinity to zone {}", (None, *ZONES), changes=False),
        "special": _flag("selecting special nodes", changes=False),
        "node_terms": _node_terms("with the node terms {}"),
        "preferred_nodes": _node_terms("preferring nodes by {}"),
        "tolerant": _flag("tolerating taints and cordons"),
        "toleration": _mode("tolerating by {}", None, "value", "wrong value", "key", "nothing", *EFFECTS[1:]),
        "affinity": _terms("with affinity to {}"),
        "anti_affinity": _terms("with anti-affinity to {}"),
        "prefers": _terms("with preferred affinity to {}"),
        "avoids": _terms("with preferred anti-affinity to {}"),
        "spread": _terms("spreading {}"),
        "soft_spread": _terms("spreading {} if it can"),
        "operator": _mode("selecting pods by {}", *OPERATORS, of=(*_AFFINITIES, *_SPREADS)),
        "label_keys": _mode("with {}LabelKeys", None, "match", "mismatch", of=(*_AFFINITIES, *_SPREADS)),
        "namespaces": _mode(
            "looking in namespaces by {}", None, "name", "missing name", *OPERATORS[:-1], of=_AFFINITIES
        ),
        "max_skew": Trait(1, "with a skew of up to {}", (1, 2), changes=False, of=_SPREADS, most=MOST),
        "min_domains": Trait(
            1, "over at least {} domains", (1, 2, 3), changes=False, of=("spread",), most=MOST
        ),
        "honors_taints": _flag("leaving tainted nodes out of its spread", changes=False, of=_SPREADS),
        "ignores_affinity": _flag("spreading beyond its node affinity", changes=False, of=_SPREADS),
        "priority": Trait(0, "of priority {}", (0, 1, 2), changes=False, most=3),
        "never_preempts": _flag("never preempting", changes=False, of=("priority",)),
        "gated": _flag("gated"),
        "claims": Trait((), "using {}", names=CLAIM, changes=False),
        "ephemeral": _flag("with an ephemeral volume", changes=False),
        "disk": _mode("with the inline disk, {}", None, "writable", "read-only", "in-tree"),
        "device_claims": Trait((), "using {}", names=DEVICE_CLAIM, changes=False),
        "gang": Trait(None, "in {}", names=GANG, changes=False, since=SINCE[GANG]),
        "padded": _PADDED,
        "finalizer": _flag("with a finalizer", changes=False),
        "nominee": Trait(None, "nominated to {}", names=NODE, at_creation=False),
        "resized": Trait(
            None,
            "being resized to {} CPUs",
            (None, *SIZES[1:]),
            at_creation=False,
            of=("cpu",),
            since="1.32",
            most=MOST,
        ),
        "ended": _flag("finished", at_creation=False),
    },
    CLAIM: {
        "size": Trait(1, "of {} GiB", SIZES[1:], changes=False),
        "single_pod": _flag("for one pod at a time", changes=False),
        "block": _flag("as a block device", changes=False),
        "classless": _flag("naming no class", changes=False),
        "selector": _mode("selecting special volumes by {}", None, *OPERATORS[:-1]),
        "volume": Trait(None, "naming {}", names=VOLUME),
        "selected": Trait(None, "selected for {}", names=NODE),
        "padded": replace(_PADDED, of=("selector",)),
    },
    VOLUME: {
        "size": Trait(1, "of {} GiB", SIZES[1:]),
        "single_pod": _flag("for one pod at a time"),
        "block": _flag("as a block device", changes=False),
        "special": _flag("labelled special"),
        "zone": Trait(None, "with node affinity to zone {}", (None, *ZONES), changes=False),
        "node_terms": _node_terms("with the node terms {}"),
        "zone_label": Trait(None, "labelled with zone {}", (None, *ZONES)),
        "reserved": Trait(None, "reserved for {}", names=CLAIM),
        "reclaim": _mode("with the reclaim policy {}", "Retain", "Delete", changes=True),
        "in_tree": _flag("of an in-tree plugin", changes=False),
        "padded": replace(_PADDED, of=("zone", "node_terms")),
    },
    CLASS: {
        "immediate": _flag("binding immediately", changes=False),
        "provisioner": _mode("whose provisioner {}", SERVES, HOLDS, ABSENT),
        "zone": Trait(None, "allowed only in zone {}", (None, *ZONES)),
        "default": _flag("as the default"),
        "reclaim": _mode("with the reclaim policy {}", "Delete", "Retain"),
        "padded": _PADDED,
    },
    DRIVER: {
        "tracking": _flag("tracking capacity"),
        "attaches": _flag("with the attach/detach controller and an attacher", changes=False),
    },
    CAPACITY: {
        "size": Trait(8, "offering {} GiB", (None, *SIZES), most=MOST),
        "maximum": Trait(None, "with volumes of at most {} GiB", (None, *SIZES), most=MOST),
        "zone": Trait(None, "in zone {}", (None, *ZONES), changes=False),
        "operator": _mode("selecting its zone by {}", *OPERATORS, of=("zone",)),
        "padded": replace(_PADDED, of=("zone",)),
    },
    ATTACHMENT: {
        "volume": Trait(None, "of {}", names=VOLUME, changes=False),
        "node": Trait(None, "to {}", names=NODE, changes=False),
        "attached": _flag("reported attached", at_creation=False),
    },
    NAMESPACE: {"red": _flag("labelled red")},
    BUDGET: {
        "label": Trait("red", "for {} pods", LABELS),
        "operator": _mode("selecting them by {}", *OPERATORS),
        "min_available": Trait(8, "keeping {} available", SIZES, most=MOST),
        "padded": _PADDED,
    },
    SLICE: {
        "node": Trait(None, "on {}", names=NODE, changes=False),
        "devices": Trait(1, "of {} devices", SIZES[:4]),
        "model": _mode("the last of them {}", *_MODELS, changes=True),
        "tainted": _flag("the last of them tainted"),
    },
    DEVICE_CLAIM: {
        "devices": Trait(1, "for {} devices", (1, 2, 3), changes=False),
        "all": _flag("or rather for all", changes=False),
        "model": _mode("that are {}", *_MODELS),
        "matching": _flag("of one model", changes=False),
        "tolerant": _flag("tolerating their taint", changes=False),
    },
    GANG: {"size": Trait(2, "of at least {} pods", (1, 2, 3), changes=False)},
}
"""The code that checks, describes, generates and shrinks steps reads this one table."""
REQUIRED = {ATTACHMENT: ("volume", "node"), SLICE: ("node",)}
ONE_WAY = {(POD, "on"), (POD, "tolerant"), (POD, "ended"), (POD, "resized"), (CLAIM, "volume")}
"""These traits can be set once, and never changed again."""


def kind_of(name: str) -> str:
    return name.partition("-")[0]


def number_of(name: str) -> int:
    return int(name.partition("-")[2])


def is_unset(value: object) -> bool:
    """Return whether the value of a trait means "none". The number 0 does not."""
    return value is None or value is False or value == ()


def completed(name: str, traits: Traits) -> dict[str, Any]:
    return {key: traits.get(key, trait.default) for key, trait in TRAITS[kind_of(name)].items()}


def can_change(name: str, key: str, old: object, new: object) -> bool:
    kind = kind_of(name)
    if not TRAITS[kind][key].changes or old == new:
        return False
    if key == "gated":
        # Kubernetes lets a scheduling gate be removed, but not added.
        return not new
    return not (old and (kind, key) in ONE_WAY)
