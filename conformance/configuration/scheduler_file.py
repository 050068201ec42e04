"""Reads the user's KubeSchedulerConfiguration."""

from dataclasses import replace
from pathlib import Path

from conformance.api.kinds import Object
from conformance.api.objects import REQUIRED
from conformance.base.components import SCHEDULER
from conformance.base.errors import UsageError
from conformance.base.options import path_of
from conformance.base.text import count_of
from conformance.configuration.documents import documents_in, maps_in, part
from conformance.configuration.flags import is_machine_specific
from conformance.configuration.settings import Settings, in_tree_plugins

KIND, API_VERSION = "KubeSchedulerConfiguration", "kubescheduler.config.k8s.io/v1"

_REPLACED = ("leaderElection", "healthzBindAddress", "metricsBindAddress", "extenders")


def read_scheduler_config(text: str) -> Settings:
    file = path_of(text)
    found = [each for each in documents_in(file, "--scheduler-config") if each.get("kind") == KIND]
    if len(found) != 1:
        raise UsageError(
            f"--scheduler-config {file} has {len(found) or 'no'} documents of kind {KIND}. It must have one."
        )
    return replace(scheduler_settings(found[0], file), origin=str(file))


def scheduler_settings(document: Object, file: Path) -> Settings:
    if document.get("apiVersion") != API_VERSION:
        raise UsageError(
            f"{file}: A scheduler of 1.29 or later reads only apiVersion {API_VERSION}. Write that, and "
            "check that the other fields are of that version."
        )
    replaced = [key for key in _REPLACED if document.get(key)]
    left_out = []
    fields = {key: value for key, value in document.items() if key not in (*_REPLACED, "apiVersion", "kind")}
    if count := len(part(document, "extenders", list, file)):
        left_out.append(f"the scheduler's {count_of(count, 'extender')}, which the suite never contacts")
    if part(fields, "clientConnection", dict, file).pop("kubeconfig", None):
        replaced.append("clientConnection.kubeconfig")
    for profile in maps_in(fields, "profiles", file):
        _check_plugins(profile, file)
        for plugin in maps_in(profile, "pluginConfig", file):
            name, arguments = plugin["name"], part(plugin, "args", dict, file)
            if part(arguments, "addedAffinity", dict, file).pop(REQUIRED, None):
                replaced.append(f"{name} addedAffinity.{REQUIRED}")
                left_out.append(
                    "a profile's required addedAffinity, since the suite's nodes lack your labels"
                )
            for key in [key for key, value in arguments.items() if _has_address(name, value)]:
                del arguments[key]
                replaced.append(f"{name} {key}")
                left_out.append(f"argument {key} of plugin {name}, which has an address or a path")
    return Settings(
        scheduler={key: value for key, value in fields.items() if value is not None},
        replaced=tuple(f"{SCHEDULER} {each}" for each in replaced),
        left_out=tuple(left_out),
    )


def _has_address(plugin: str, value: object) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return any(_has_address(plugin, each) for each in value)
    return plugin not in in_tree_plugins() and isinstance(value, str) and is_machine_specific(value)


def _check_plugins(profile: Object, file: Path) -> None:
    plugins = part(profile, "plugins", dict, file)
    entries = list(maps_in(profile, "pluginConfig", file))
    for point in plugins:
        for state in ("enabled", "disabled"):
            entries += maps_in(part(plugins, point, dict, file), state, file)
    if not all(isinstance(each.get("name"), str) for each in entries):
        raise UsageError(f"{file}: Each plugin needs its name, as in `- name: VolumeBinding`.")
