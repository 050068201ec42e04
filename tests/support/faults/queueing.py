"""Faults in the scheduler's profiles, extenders and victims."""

import json

from .base import Fault


class Configured(Fault):
    """One field of the KubeSchedulerConfiguration has this JSON value."""

    def __init__(self, field, value):
        self._field, self._value = field, json.loads(value)

    def configure(self, config):
        config[self._field] = self._value


class ExtendersHave(Configured):
    def configure(self, config):
        for extender in config.get("extenders", []):
            extender[self._field] = self._value


class ProfilesLack(Fault):
    def __init__(self, field):
        self._field = field

    def configure(self, config):
        for profile in config.get("profiles", []):
            profile.pop(self._field, None)


class SeesPriorityOf(Fault):
    def __init__(self, name, priority):
        self._name, self._priority = name, int(priority)

    def sees(self, kind, change, item):
        if kind == "Pod" and item["metadata"]["name"] == self._name:
            item["spec"]["priority"] = self._priority


class BlindToCondition(Fault):
    def __init__(self, condition):
        self._condition = condition

    def sees(self, kind, change, item):
        if kind == "Pod":
            conditions = item.get("status", {}).get("conditions", [])
            conditions[:] = [each for each in conditions if each["type"] != self._condition]


class BacksOffFor(Fault):
    def __init__(self, seconds):
        self._seconds = int(seconds)

    def configure(self, config):
        config.update(podInitialBackoffSeconds=self._seconds, podMaxBackoffSeconds=self._seconds)
