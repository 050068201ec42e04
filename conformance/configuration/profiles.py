"""Merges a scenario's scheduler profiles into the profiles of the user's KubeSchedulerConfiguration."""

from collections.abc import Sequence

from conformance.api.kinds import Object
from conformance.base.errors import CannotRun

DEFAULT_SCHEDULER = "default-scheduler"


def name_of(profile: Object) -> str:
    return str(profile.get("schedulerName") or DEFAULT_SCHEDULER)


def by_name(entries: Sequence[Object] | None) -> dict[str, Object]:
    return {each.get("name", ""): each for each in entries or ()}


def with_scenarios(users: Sequence[Object], scenarios: Sequence[Object], tested: str) -> list[Object]:
    """Merge the scenario's default profile into the user's profile named `tested`, and add the others."""
    profiles = {name_of(each): each for each in users} or {tested: {}}
    for profile in scenarios:
        if name_of(profile) == DEFAULT_SCHEDULER:
            profiles[tested] = _laid_over(profiles[tested], profile)
        elif name_of(profile) == tested:
            raise CannotRun(
                f"Needs its own scheduler profile named {tested}, but your profile has that name."
            )
        else:
            profiles[name_of(profile)] = profile
    return [{**profile, "schedulerName": name} for name, profile in profiles.items()]


def _laid_over(users: Object, own: Object) -> Object:
    arguments = by_name(users.get("pluginConfig"))
    for name, entry in by_name(own.get("pluginConfig")).items():
        arguments[name] = {"name": name, "args": (arguments.get(name, {}).get("args") or {}) | entry["args"]}
    plugins = dict(users.get("plugins") or {})
    for point, lists in own.get("plugins", {}).items():
        theirs, overruled = plugins.get(point) or {}, by_name(lists.get("disabled"))
        enabled = {
            name: each for name, each in by_name(theirs.get("enabled")).items() if name not in overruled
        }
        plugins[point] = {
            "enabled": list((enabled | by_name(lists.get("enabled"))).values()),
            "disabled": list((by_name(theirs.get("disabled")) | overruled).values()),
        }
    return {**users, **own, "plugins": plugins, "pluginConfig": list(arguments.values())}
