"""Faults in a component's flags or KubeSchedulerConfiguration."""

from .base import Fault


def profile(config):
    return config.setdefault("profiles", [{}])[0]


def _is_named(node):
    return {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}


def _add_affinity(config, affinity):
    plugins = profile(config).setdefault("pluginConfig", [])
    plugins.append({"name": "NodeAffinity", "args": {"addedAffinity": affinity}})


def prefer(config, node):
    # Twice, so that it outweighs a pod's own preference.
    terms = [{"weight": 100, "preference": _is_named(node)}] * 2
    _add_affinity(config, {"preferredDuringSchedulingIgnoredDuringExecution": terms})


class WithPlugin(Fault):
    def __init__(self, name):
        self._name = name

    def configure(self, config):
        profile(config)["plugins"] = {"multiPoint": {"enabled": [{"name": self._name}]}}


class Without(Fault):
    def __init__(self, *plugins):
        self._plugins = [{"name": plugin} for plugin in plugins]

    def configure(self, config):
        profile(config)["plugins"] = {"multiPoint": {"disabled": self._plugins}}


class LimitedToQps(Fault):
    """The scheduler sends at most so many requests a second, which slows its bindings."""

    def __init__(self, qps):
        self._qps = int(qps)

    def configure(self, config):
        config["clientConnection"].update(qps=self._qps, burst=1)


class WithoutController(Fault):
    def __init__(self, controller):
        self._controller = controller

    def flags(self, arguments):
        return [
            each.replace(f",{self._controller}", "") if each.startswith("--controllers=") else each
            for each in arguments
        ]


class WithFlag(Fault):
    def __init__(self, flag):
        self._flag = flag

    def flags(self, arguments):
        return [*arguments, self._flag]


class RefusesEveryPod(Fault):
    def configure(self, config):
        nowhere = {"nodeSelectorTerms": [_is_named("nowhere")]}
        _add_affinity(config, {"requiredDuringSchedulingIgnoredDuringExecution": nowhere})


class BindsToFirstNode(Fault):
    """It filters nothing and waits for nothing. Its only score is a preference for node-1."""

    def configure(self, config):
        kept = {
            "preEnqueue": "SchedulingGates",
            "queueSort": "PrioritySort",
            "preScore": "NodeAffinity",
            "score": "NodeAffinity",
            "bind": "DefaultBinder",
        }
        plugins = {point: {"enabled": [{"name": plugin}]} for point, plugin in kept.items()}
        # Profiles must agree on how the queue is sorted.
        for each in config.setdefault("profiles", [{}]):
            each["plugins"] = plugins | {"multiPoint": {"disabled": [{"name": "*"}]}}
        prefer(config, "node-1")


class ElectsNobody(Fault):
    def configure(self, config):
        config["leaderElection"]["leaderElect"] = False


class PreBindOrder(Without):
    def configure(self, config):
        profile(config)["plugins"] = {"preBind": {"enabled": self._plugins}}


class WithoutPreFilter(Without):
    def configure(self, config):
        profile(config).setdefault("plugins", {})["preFilter"] = {"disabled": self._plugins}


class BindTimeout(Fault):
    def __init__(self, seconds):
        self._arguments = {"bindTimeoutSeconds": int(seconds)}

    def configure(self, config):
        profile(config)["pluginConfig"] = [{"name": "VolumeBinding", "args": self._arguments}]


class Prefers(Fault):
    def __init__(self, node):
        self._node = node

    def configure(self, config):
        prefer(config, self._node)
