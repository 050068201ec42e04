"""The names of the scheduler plugins and controllers that --plugin and a scenario's `plugins` take."""

from collections.abc import Iterable, Mapping, Sequence

from conformance.base.data import cluster_data
from conformance.base.errors import UsageError, did_you_mean
from conformance.configuration.settings import controller_name


def patterns_by_plugin() -> Mapping[str, Sequence[str]]:
    return cluster_data("plugins")


def plugin_names(texts: Iterable[str]) -> tuple[str, ...]:
    """Return each name once, with a controller's short name replaced by its full one."""
    return tuple(dict.fromkeys(controller_name(text.strip()) for text in texts))


def check_plugins(names: Iterable[str], declared: Iterable[str] = ()) -> None:
    """Refuse a name that neither the suite has nor the user's scenarios have `declared`."""
    known = list(dict.fromkeys([*patterns_by_plugin(), *declared]))
    short = [each for each, full in cluster_data("settings")["controller_aliases"].items() if full in known]
    for name in names:
        if name not in known:
            raise UsageError(
                f"--plugin {name} is not a plugin or controller that has cases."
                f"{did_you_mean(name, [*known, *short])} The choices are: {', '.join(known)}."
            )
