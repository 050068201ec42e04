"""Faults in how the scheduler filters and scores nodes."""

from .base import Fault
from .configuration import profile


class WithoutPluginArgs(Fault):
    """Every plugin of every profile runs with its defaults."""

    def configure(self, config):
        for each in config.get("profiles", []):
            each.pop("pluginConfig", None)


class WithoutScore(Fault):
    """The plugin still filters."""

    def __init__(self, plugin):
        self._disabled = {"disabled": [{"name": plugin}]}

    def configure(self, config):
        profile(config)["plugins"] = {"preScore": self._disabled, "score": self._disabled}


class WithoutFilter(WithoutScore):
    """The plugin still scores."""

    def configure(self, config):
        profile(config)["plugins"] = {"preFilter": self._disabled, "filter": self._disabled}


class AsksForLittle(Fault):
    """Takes no pod for best-effort, so that every pod is scored for balance."""

    def sees(self, kind, change, item):
        for container in item["spec"]["containers"] if kind == "Pod" else []:
            container.setdefault("resources", {}).setdefault("requests", {"cpu": "1m"})
