"""What a scenario's manifests become on real nodes.

Pods are confined to the leased nodes, and volumes that no driver stands behind become host paths. On the
run's own nodes a pod writes to its volumes and obeys signals. On shared ones it ranks below everybody else's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from conformance.api import kinds, objects
from conformance.api.client import Client
from conformance.api.kinds import Kind, Object
from conformance.api.manifests import PAUSE_IMAGE, merged
from conformance.api.resources import pod_requests
from conformance.base.errors import CannotRun
from conformance.history.recorder import Recorder
from conformance.providers.abilities import Ability, Lacks, require
from conformance.providers.cluster import SIGNALS, Workers

LEASE = "conformance.test/leased-to"
HOLD, END = ".hold", ".end"
"""What the name of a pod's signal file ends in."""

_LOWEST_PRIORITY = -(2**31)
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_VOLUMES = "/var/lib/conformance-volumes"
_OBEY = f"""
trap 'while [ -e "$1{HOLD}" ]; do sleep 0.2; done; exit 0' TERM
until [ -e "$1{END}" ]; do sleep 1 & wait; done
"""
# As an init container, so that no pod is Running unless this has worked.
_WRITE = (
    'for folder; do echo "$POD" >"$folder/$POD"; read -r back <"$folder/$POD"; [ "$back" = "$POD" ]; done'
)
_POD_NAME = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
# Longer than any scenario holds a termination.
_GRACE_S = 3600


@dataclass(frozen=True)
class Site:
    lacks: Lacks
    is_shared: bool


class Fitting:
    def __init__(
        self,
        client: Client,
        recorder: Recorder,
        namespace: str,
        site: Site,
        workers: Workers,
        leased: Sequence[str],
    ) -> None:
        self._client = client
        self._recorder = recorder
        self._namespace = namespace
        self._site = site
        self._workers = workers
        self._leased = leased
        self._priority_classes: list[str] = []
        """On shared nodes. The first is that of pods which name none."""
        self.attaching: set[str] = set()
        """Played drivers whose volumes are attached. No kubelet could mount those."""
        self.has_confined = False

    def fit(self, kind: Kind, manifest: Object) -> Object:
        if kind == kinds.VOLUME:
            return self._volume(manifest)
        if self._site.is_shared and kind == kinds.PRIORITY_CLASS:
            return self._priority_class(manifest)
        if kind == kinds.NODE:
            raise CannotRun("Creates a node object, but these nodes are real.")
        return self._with_pods(manifest)

    def _with_pods(self, item: Object) -> Object:
        """A pod, or whatever has templates of pods at any depth."""
        if isinstance(spec := item.get("spec"), dict) and "containers" in spec:
            return {**merged(item, {"metadata": {"labels": self._client.labels}}), "spec": self._pod(spec)}
        return {
            key: self._with_pods(value) if isinstance(value, dict) else value for key, value in item.items()
        }

    def _pod(self, spec: Object) -> Object:
        if any("hostPort" in port for each in spec["containers"] for port in each.get("ports", [])):
            require([Ability.CHANGE_NODE], self._site.lacks)
        spec = {"automountServiceAccountToken": False, **self._confined(spec)}
        if self._site.is_shared:
            spec = self._ranked_last(spec)
        main, *others = spec["containers"]
        if main["image"] != PAUSE_IMAGE:
            return spec
        main = {**main, "image": self._workers.image}
        return self._obeying(spec, main) if self._workers.signals else {**spec, "containers": [main, *others]}

    def _confined(self, spec: Object) -> Object:
        """By affinity, since topology spread would still count the zone of a node that is merely tainted."""
        nodes = [
            objects.labels(self._recorder.latest(kinds.NODE, name) or {"metadata": {}})
            for name in self._leased
        ]
        if any(each["topologyKey"] == objects.ZONE for each in spec.get("topologySpreadConstraints", [])):
            zones = {labels.get(objects.ZONE) for labels in nodes} - {None}
            if len(zones) < min(len(nodes), 3):
                raise CannotRun(f"Needs nodes in {min(len(nodes), 3)} zones, and these are in {len(zones)}.")
        if spec.get("nodeName"):
            if self._site.is_shared and pod_requests({"spec": spec}).keys() != {"pods"}:
                raise CannotRun("Bypasses the scheduler, and so could take room given to someone else's pod.")
            return spec
        self.has_confined = True
        if self._site.is_shared:
            key, values = (
                objects.HOSTNAME,
                [labels[objects.HOSTNAME] for labels in nodes] or [self._namespace],
            )
        else:
            key, values = LEASE, [self._namespace]
        confinement = {"key": key, "operator": "In", "values": values}
        own = spec.get("affinity", {}).get("nodeAffinity", {}).get(_REQUIRED, {}).get(
            "nodeSelectorTerms"
        ) or [{}]
        terms = [
            {**term, "matchExpressions": [*term.get("matchExpressions", []), confinement]} for term in own
        ]
        return merged(spec, {"affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}}})

    def _ranked_last(self, spec: Object) -> Object:
        name = spec.get("priorityClassName", self._priority_classes[0])
        if name not in self._priority_classes:
            raise CannotRun(f"Gives a pod priority class {name}, with which it could preempt someone else's.")
        return {**spec, "priorityClassName": name}

    def _priority_class(self, manifest: Object) -> Object:
        """Priority 0 becomes the lowest there is, so that pods can preempt only each other."""
        value = _LOWEST_PRIORITY + manifest["value"]
        if manifest["value"] < 0 or manifest.get("globalDefault"):
            raise CannotRun(
                "Needs a priority below 0 or a default class, which a shared cluster has no room for."
            )
        for node in self._leased if manifest["value"] else ():
            for pod in self._client.items(kinds.POD, fields=f"spec.nodeName={node}"):
                if pod["spec"].get("priority", 0) < value and pod["metadata"]["namespace"] != self._namespace:
                    raise CannotRun(
                        f"Its pods could preempt someone else's on {node}, whose priority is that low."
                    )
        self._priority_classes.append(objects.name(manifest))
        return {**manifest, "value": value}

    def _obeying(self, spec: Object, main: Object) -> Object:
        mounts = [each for each in main.get("volumeMounts", []) if not self._is_attached(each["name"])]
        folders = [each["mountPath"] for each in mounts]
        shell = {"image": main["image"], "env": [*main.get("env", []), _POD_NAME], "volumeMounts": mounts}
        writer = {**shell, "name": "write", "command": ["/bin/sh", "-ec", _WRITE, "sh", *folders]}
        signal = {"name": "conformance-signals", "mountPath": SIGNALS, "readOnly": True}
        command = ["/bin/sh", "-c", _OBEY, "sh", f"{SIGNALS}/{self._namespace}.$(POD)"]
        return {
            "terminationGracePeriodSeconds": _GRACE_S,
            # As process 1, the shell would ignore a TERM that came before its trap.
            "shareProcessNamespace": True,
            **spec,
            "initContainers": [*spec.get("initContainers", []), *([writer] if mounts else [])],
            "containers": [
                {**main, **shell, "command": command, "volumeMounts": [*mounts, signal]},
                *spec["containers"][1:],
            ],
            "volumes": [*spec.get("volumes", []), {"name": signal["name"], "hostPath": {"path": SIGNALS}}],
        }

    def _is_attached(self, claim_name: str) -> bool:
        claim = self._recorder.latest(kinds.CLAIM, claim_name)
        volume = claim and self._recorder.latest(kinds.VOLUME, objects.bound_volume(claim) or "")
        return bool(volume and volume["spec"].get("csi", {}).get("driver") in self.attaching)

    def _volume(self, manifest: Object) -> Object:
        driver = (manifest["spec"].get("csi") or {}).get("driver", "")
        if not driver.endswith(".conformance.test") or driver in self.attaching:
            return manifest
        if self._site.is_shared:
            # Every node has it, and nothing can be stored there.
            source = {"path": "/dev/null", "type": "CharDevice"}
        else:
            source = {"path": f"{_VOLUMES}/{objects.name(manifest)}", "type": "DirectoryOrCreate"}
        return merged(manifest, {"spec": {"csi": None, "hostPath": source}})
