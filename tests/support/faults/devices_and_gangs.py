"""Faults for devices and gangs."""

from .base import Fault
from .configuration import Without, profile


def _strip(value, field):
    if isinstance(value, dict):
        value.pop(field, None)
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        _strip(part, field)


class BlindToEvery(Fault):
    """Never sees a field of this name, at any depth of this kind."""

    def __init__(self, kind, field):
        self._kind, self._field = kind, field

    def sees(self, kind, change, item):
        if kind == self._kind:
            _strip(item, self._field)


class LetsEveryonePreempt(Fault):
    def sees(self, kind, change, item):
        _strip(item, "preemptionPolicy")


class WithoutPodGroupPostFilter(Without):
    def configure(self, config):
        profile(config)["plugins"] = {"podGroupPostFilter": {"disabled": self._plugins}}
