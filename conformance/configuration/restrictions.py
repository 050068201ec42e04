"""Finds restrictions: parts of Kubernetes that the user's settings turn off or change.

A case that needs such a part is skipped. A "use" is an API field that shows the need: see clusters/uses.yaml.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from conformance.api.fields import has_field
from conformance.api.kinds import Kind, Object
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, SCHEDULER
from conformance.base.data import cluster_data
from conformance.configuration.profiles import by_name, name_of
from conformance.configuration.settings import Configuration


@dataclass(frozen=True)
class Restriction:
    part: str
    """The part of Kubernetes that is missing, as a noun phrase."""
    why: str
    """A clause that names the user's setting, such as "your kube-scheduler has it off"."""
    uses: Sequence[Sequence[str]] = ()
    """A case needs the part if the objects that it writes match at least one use from each list."""
    abilities: Sequence[str] = ()
    is_off: bool = False
    """True if the whole part is turned off, so that no run with these settings can be a success."""
    breaks: Sequence[str] = ()
    """The invariants that cannot hold without the part."""


def described(configuration: Configuration, restrictions: Sequence[Restriction]) -> dict[str, object]:
    """Describe a cluster's configuration and its restrictions, as report.json stores them."""
    return {
        "base": "stock" if configuration.is_stock else "tuned",
        "taken": configuration.taken,
        "replaced": list(configuration.settings.replaced),
        "scheduler_name": configuration.scheduler_name,
        "turned_off": [f"{each.part}, since {each.why}" for each in restrictions if each.is_off],
        "left_out": list(configuration.settings.left_out),
    }


def is_use(use: str, kind: Kind, item: Object) -> bool:
    of, *path = use.split()
    return of in (kind.name, kind.api_version) and has_field(item, path)


def restrictions_of_flags(configuration: Configuration) -> Iterator[Restriction]:
    data = cluster_data("uses")
    for name, rule in data["controllers"].items():
        if not configuration.runs(name):
            yield _turned_off(name, f"your {CONTROLLER_MANAGER} --controllers leaves it out", rule)
    for name, rule in data["admission_plugins"].items():
        if name in configuration.listed(API_SERVER, "disable-admission-plugins"):
            why = f"your {API_SERVER} --disable-admission-plugins names it"
            yield _turned_off(f"admission plugin {name}", why, rule)
    for rule in data["flags"]:
        if configuration.has(rule["component"], rule["flag"], rule["value"]):
            why = f"your {rule['component']} has --{rule['flag']}={rule['value']}"
            yield Restriction(rule["takes"], why, _uses(rule), rule.get("abilities", ()))
    for entry in configuration.listed(API_SERVER, "runtime-config"):
        if entry.endswith("=false"):
            api = entry.removesuffix("=false")
            yield Restriction(api, f"your {API_SERVER} --runtime-config turns it off", [[api]])


def restrictions_of_gates(turned_off: Mapping[str, Sequence[str]]) -> Iterator[Restriction]:
    """Yield a restriction for each gate in clusters/uses.yaml that `turned_off` lists for a component."""
    for gate, rule in cluster_data("uses")["gates"].items():
        for component in rule.get("components", (API_SERVER, SCHEDULER)):
            if gate in turned_off[component]:
                yield Restriction(f"feature gate {gate}", f"your {component} has it off", _uses(rule))


def restrictions_of_profile(
    written: Object, default: Object | None, longest_hold_s: float
) -> Iterator[Restriction]:
    """Yield the restrictions that the user wrote into a scheduler profile, not those from defaulting."""
    data, yours = cluster_data("uses"), f"your profile {name_of(written)}"
    for name, rule in data["plugins"].items():
        if points := [point for point in rule["points"] if _is_off(written, name, point)]:
            where = "" if points == rule["points"] else f" at {points[0]}"
            # A plugin that the default profile lacks too, because its gate is off, is not counted as off.
            is_usual = default is None or name in _entries(default, "multiPoint", "enabled")
            yield replace(_turned_off(name, f"{yours} turns {name} off{where}", rule), is_off=is_usual)
    if _is_off(written, "NodeAffinity", "score"):
        why = f"{yours} has no NodeAffinity score"
        yield Restriction("a node preference to count", why, [data["scores"]["preferences"]])
    spread = _arguments(written, "PodTopologySpread")
    if has_field(spread, ["defaultConstraints", "whenUnsatisfiable", "DoNotSchedule"]):
        why = f"{yours} has defaultConstraints with DoNotSchedule"
        yield Restriction("pods that are free of spread constraints", why, [data["default_constraints"]])
    limit_s = _arguments(written, "VolumeBinding").get("bindTimeoutSeconds")
    if isinstance(limit_s, int) and limit_s < longest_hold_s:
        why = f"{yours} sets VolumeBinding's bindTimeoutSeconds to {limit_s}"
        yield Restriction("a pod to wait in PreBind", why, abilities=["hold-prebind"])


def restrictions_of_scores(profile: Object, default: Object) -> Iterator[Restriction]:
    """Yield how a profile's scoring differs from the default. kube-scheduler must have defaulted both."""
    scores, yours = cluster_data("uses")["scores"], f"your profile {name_of(profile)}"
    if difference := next(_score_differences(profile, default), None):
        yield other_scores(f"{yours} {difference}")
    weights, usual = _weights(profile, default), _weights(default, default)
    weight_of_requests = sum(weights.get(each, 0) for each in scores["of_requests"])
    if weights != usual and weights.get("NodeAffinity", math.inf) < weight_of_requests:
        why = f"{yours} gives {' and '.join(scores['of_requests'])} more weight than NodeAffinity"
        yield Restriction(
            "a node preference to outweigh requests", why, [scores["preferences"], scores["requests"]]
        )


def other_scores(why: str) -> Restriction:
    return Restriction("the default scores", why, abilities=["default-scores"])


def _turned_off(part: str, why: str, rule: Object) -> Restriction:
    return Restriction(part, why, _uses(rule), rule.get("abilities", ()), True, rule.get("breaks", ()))


def _uses(rule: Object) -> list[Sequence[str]]:
    return [rule["uses"]] if "uses" in rule else []


def _entries(profile: Object, point: str, state: str) -> dict[str, Object]:
    return by_name(((profile.get("plugins") or {}).get(point) or {}).get(state))


def _is_off(profile: Object, plugin: str, point: str) -> bool:
    for each in (point, "multiPoint"):
        if plugin in _entries(profile, each, "enabled"):
            return False
        if _entries(profile, each, "disabled").keys() & {plugin, "*"}:
            return True
    return False


def _weights(profile: Object, default: Object) -> dict[str, int]:
    """Return the weight of each plugin that scores in this profile."""
    scoring = {
        name for name, each in _entries(default, "multiPoint", "enabled").items() if each.get("weight")
    }
    scoring |= {*cluster_data("uses")["scores"]["unweighted"], *_entries(profile, "score", "enabled")}
    entries = _entries(profile, "multiPoint", "enabled") | _entries(profile, "score", "enabled")
    return {
        name: entry.get("weight") or 1
        for name, entry in entries.items()
        if name in scoring and not _is_off(profile, name, "score")
    }


def _arguments(profile: Object, plugin: str) -> Object:
    return dict(by_name(profile.get("pluginConfig")).get(plugin, {}).get("args") or {})


def _score_differences(profile: Object, default: Object) -> Iterator[str]:
    weights, usual = _weights(profile, default), _weights(default, default)
    for plugin, names in cluster_data("uses")["scores"]["arguments"].items():
        own, its_default = _arguments(profile, plugin), _arguments(default, plugin)
        for name in names if plugin in weights else ():
            if own.get(name) != its_default.get(name):
                strategy = f" to {own[name]['type']}" if name == "scoringStrategy" else ""
                yield f"sets {plugin}'s {name}{strategy}"
    for plugin in sorted(weights.keys() | usual.keys()):
        if plugin not in weights:
            yield f"has no {plugin} score"
        elif weights[plugin] != usual.get(plugin):
            yield f"gives {plugin} a weight of {weights[plugin]}"
