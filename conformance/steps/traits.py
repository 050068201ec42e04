"""What a step can be about, and every trait that it can have.

Checking, wording, generating and shrinking steps all go by this one table.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

NODE, POD, CLAIM, VOLUME = "node", "pod", "claim", "volume"
CLASS, DRIVER, CAPACITY, ATTACHMENT = "class", "driver", "capacity", "attachment"
SINGLE = (CLASS, DRIVER)
"""A world has one of each, so these have no number."""

ZONES = ("a", "b")
LABELS = ("red", "green", "blue", "grey")
TERMS = tuple(f"{label} by {domain}" for label in LABELS for domain in ("node", "zone"))
SIZES = (0, 1, 2, 3, 4, 8)
SERVES, HOLDS, ABSENT = "serves", "holds", "is absent"

Traits = Mapping[str, Any]


@dataclass(frozen=True)
class Trait:
    default: Any
    phrase: str
    """It follows the object's name, with {} for the value."""
    values: tuple[Any, ...] = ()
    names: str = ""
    """If set, the value is the name of an object of this kind, or None."""
    changes: bool = True
    at_creation: bool = True

    @property
    def is_list(self) -> bool:
        return isinstance(self.default, tuple)


def _flag(phrase: str, changes: bool = True, at_creation: bool = True) -> Trait:
    return Trait(False, phrase, (False, True), changes=changes, at_creation=at_creation)


def _terms(phrase: str) -> Trait:
    return Trait((), phrase, TERMS, changes=False)


TRAITS: Mapping[str, Mapping[str, Trait]] = {
    NODE: {
        "zone": Trait("a", "in zone {}", (None, *ZONES)),
        "cpu": Trait(4, "with {} CPUs", SIZES),
        "special": _flag("labelled special"),
        "tainted": _flag("tainted"),
        "cordoned": _flag("cordoned"),
        "volume_limit": Trait(None, "with a volume limit of {}", (None, 1, 2)),
        "lacks_driver": _flag("without the driver"),
    },
    POD: {
        "on": Trait(None, "bound to {}", names=NODE),
        "labels": Trait((), "labelled {}", LABELS),
        "cpu": Trait(0, "asking for {} CPUs", SIZES, changes=False),
        "port": _flag("using the host port", changes=False),
        "zone": Trait(None, "with node affinity to zone {}", (None, *ZONES), changes=False),
        "special": _flag("selecting special nodes", changes=False),
        "tolerant": _flag("tolerating taints and cordons"),
        "affinity": _terms("with affinity to {}"),
        "anti_affinity": _terms("with anti-affinity to {}"),
        "spread": _terms("spreading {}"),
        "min_domains": Trait(1, "over at least {} domains", (1, 2, 3), changes=False),
        "honors_taints": _flag("leaving tainted nodes out of its spread", changes=False),
        "priority": Trait(0, "of priority {}", (0, 1, 2), changes=False),
        "gated": _flag("gated"),
        "claims": Trait((), "using {}", names=CLAIM, changes=False),
        "finalizer": _flag("with a finalizer", changes=False),
        "nominee": Trait(None, "nominated to {}", names=NODE, at_creation=False),
        "ended": _flag("finished", at_creation=False),
    },
    CLAIM: {
        "size": Trait(1, "of {} GiB", SIZES[1:], changes=False),
        "single_pod": _flag("for one pod at a time", changes=False),
        "volume": Trait(None, "naming {}", names=VOLUME),
        "selected": Trait(None, "selected for {}", names=NODE),
    },
    VOLUME: {
        "size": Trait(1, "of {} GiB", SIZES[1:]),
        "single_pod": _flag("for one pod at a time"),
        "zone": Trait(None, "with node affinity to zone {}", (None, *ZONES), changes=False),
        "zone_label": Trait(None, "labelled with zone {}", (None, *ZONES)),
        "reserved": Trait(None, "reserved for {}", names=CLAIM),
    },
    CLASS: {
        "immediate": _flag("binding immediately", changes=False),
        "provisioner": Trait(SERVES, "whose provisioner {}", (SERVES, HOLDS, ABSENT), changes=False),
        "zone": Trait(None, "allowed only in zone {}", (None, *ZONES)),
    },
    DRIVER: {"tracking": _flag("tracking capacity")},
    CAPACITY: {
        "size": Trait(8, "offering {} GiB", (None, *SIZES)),
        "maximum": Trait(None, "with volumes of at most {} GiB", (None, *SIZES)),
        "zone": Trait(None, "in zone {}", (None, *ZONES), changes=False),
    },
    ATTACHMENT: {
        "volume": Trait(None, "of {}", names=VOLUME, changes=False),
        "node": Trait(None, "to {}", names=NODE, changes=False),
        "attached": _flag("reported attached", at_creation=False),
    },
}
REQUIRED = {ATTACHMENT: ("volume", "node")}
ONE_WAY = {(POD, "on"), (POD, "tolerant"), (POD, "ended"), (CLAIM, "volume")}
"""The API lets these be set once and never taken back. A pod's gate can only be taken away."""


def kind_of(name: str) -> str:
    return name.partition("-")[0]


def completed(name: str, traits: Traits) -> dict[str, Any]:
    return {key: traits.get(key, trait.default) for key, trait in TRAITS[kind_of(name)].items()}


def can_change(name: str, key: str, old: object, new: object) -> bool:
    kind = kind_of(name)
    if not TRAITS[kind][key].changes or old == new:
        return False
    return not (old if (kind, key) in ONE_WAY else key == "gated" and new)
