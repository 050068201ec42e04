"""Sets the feature gates and the size of kind's workers, by restarting their kubelets."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import TypeVar

import yaml

from conformance.api import kinds, manifests, objects
from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.base.components import KUBELET
from conformance.base.data import cluster_data
from conformance.base.errors import CannotRun, SetupError
from conformance.base.gates import Gates
from conformance.base.polling import poll
from conformance.binaries.images.docker import shell
from conformance.binaries.programs import Program
from conformance.providers.cluster import ComponentFacts, Launch
from conformance.providers.launching import verify

T = TypeVar("T")

_CONFIG = "/var/lib/kubelet/config.yaml"
_RESTART = f'printf %s "$1" >{_CONFIG}; systemctl restart kubelet'
# A reservation can only make a node smaller. So every kubelet is shown one large machine, whatever the host.
_SHOW_MACHINE = """
cpus=/sys/devices/system/cpu
for folder in $cpus /sys/devices/system/node; do [ ! -d $folder ] || mount -t tmpfs tmpfs $folder; done
echo "0-$(($1 - 1))" | tee $cpus/possible $cpus/present >$cpus/online
for cpu in $(seq 0 $(($1 - 1))); do
  mkdir -p $cpus/cpu$cpu/topology
  echo $cpu >$cpus/cpu$cpu/topology/core_id
  echo 0 >$cpus/cpu$cpu/topology/physical_package_id
done
sed "s/^MemTotal:.*/MemTotal: $2 kB/" /proc/meminfo >/run/meminfo
mount --bind /run/meminfo /proc/meminfo
# Without this folder a kubelet logs an error every second.
mkdir -p /etc/kubernetes/manifests
"""
_INTERVAL_S = 0.1


def in_parallel(act: Callable[[str], T], nodes: Sequence[str]) -> list[T]:
    with ThreadPoolExecutor(max(len(nodes), 1), "node") as threads:
        return list(threads.map(act, nodes))


class KindKubelets:
    def __init__(self, client: Client, names: Sequence[str], program: Program, timeout_s: float) -> None:
        self._client, self._names, self._timeout_s = client, names, timeout_s
        self.programs = dict.fromkeys(names, program)
        self._gates: Gates = {}
        self._gates_of_kind: dict[str, dict[str, bool]] = {}
        """The gates that each kubelet was created with. kind sets one under rootless Docker."""
        self.has_scenarios_gates = False
        self._asked: dict[str, Mapping[str, str]] = {}
        """The sizes that differ from the default, by node."""
        machine = cluster_data("kind")["machine"]
        self._machine = {name: objects.quantity(amount) for name, amount in machine.items()}
        shown = (self._machine["cpu"], self._machine["memory"] // 1024)
        in_parallel(lambda node: shell(node, _SHOW_MACHINE, *shown), names)

    def reset(self, gates: Gates) -> None:
        """Restart every kubelet with only these gates."""
        self._gates, self.has_scenarios_gates = gates, False
        in_parallel(self.restart_one, self._names)

    def restart(self, gates: Gates) -> ComponentFacts:
        """Restart every kubelet with a scenario's gates added, and return what the last one reports."""
        self._gates, self.has_scenarios_gates = {**self._gates, **gates}, True
        return in_parallel(self.restart_one, self._names)[-1]

    def resize(self, node: str, resources: Mapping[str, str]) -> Object:
        if any(name.startswith("hugepages-") for name in resources):
            raise CannotRun("Sets huge pages, which needs fake nodes. Declare Ability.SCRIPT_KUBELET.")
        extended = {name: amount for name, amount in resources.items() if "/" in name}
        if own := {name: amount for name, amount in resources.items() if name not in extended}:
            self._asked[node] = own
            self.restart_one(node)
        # This is how Kubernetes' manual advertises an extended resource. The kubelet keeps it.
        status = {"status": {"capacity": extended, "allocatable": extended}}
        return self._client.request("PATCH", f"{kinds.NODE.path(name=node)}/status", status)

    def restore_sizes(self) -> None:
        resized, self._asked = list(self._asked), {}
        in_parallel(self.restart_one, resized)

    def restart_one(self, node: str) -> ComponentFacts:
        program, path = self.programs[node], kinds.NODE.path(name=node)
        # In an upgrade, the older kubelet may lack a gate of the run.
        gates = {gate: on for gate, on in self._gates.items() if not program.refusal(gate, on)}
        allocatable = self._allocatable(node)
        configuration = yaml.safe_load(shell(node, f"cat {_CONFIG}"))
        of_kind = self._gates_of_kind.setdefault(node, configuration.get("featureGates") or {})
        configuration |= {"featureGates": of_kind | gates, "maxPods": int(allocatable["pods"])}
        configuration["systemReserved"] = self._reserved(node, allocatable)
        restarted_at = manifests.timestamp()
        shell(node, _RESTART, json.dumps(configuration))
        metrics = ""

        def serves() -> bool:
            nonlocal metrics
            found = self._client.request("GET", path)
            reported, ready = found["status"]["allocatable"], objects.condition(found, "Ready") or {}
            if ready.get("status") != "True" or ready["lastHeartbeatTime"] < restarted_at:
                return False
            if not all(objects.quantity(reported[name]) == allocatable[name] for name in allocatable):
                return False
            try:
                metrics = self._client.read("GET", f"{path}/proxy/metrics").decode()
            except SetupError:
                return False
            return True

        if not poll(serves, self._timeout_s, _INTERVAL_S):
            said = shell(node, "journalctl --no-pager --output=cat --unit=kubelet --lines=5")
            raise SetupError(
                f"The kubelet of {node} was not ready in {self._timeout_s:g} s. It said:\n{said}"
            )
        facts = ComponentFacts.from_metrics(KUBELET, metrics)
        verify(f"The kubelet of {node}", facts, program, Launch(gates=gates))
        return facts

    def _allocatable(self, node: str) -> dict[str, Decimal]:
        """Return the size at which the node has exactly the wanted room beside the cluster's own pods."""
        wanted = {**cluster_data("kind")["node_size"], **self._asked.get(node, {})}
        residents = self._client.items(kinds.POD, objects.SYSTEM, fields=f"spec.nodeName={node}")
        return {name: objects.quantity(wanted[name]) + _requested(name, residents) for name in wanted}

    def _reserved(self, node: str, allocatable: Mapping[str, Decimal]) -> dict[str, str]:
        reported = self._client.request("GET", kinds.NODE.path(name=node))["status"]["capacity"]
        capacity = {name: objects.quantity(amount) for name, amount in reported.items()} | self._machine
        reserved = {name: capacity[name] - allocatable[name] for name in allocatable if name != "pods"}
        if larger := [name for name, amount in reserved.items() if amount < 0]:
            raise CannotRun(f"Needs more {larger[0]} than a worker has. Declare Ability.SCRIPT_KUBELET.")
        return {name: f"{amount:f}" for name, amount in reserved.items()}


def _requested(resource: str, pods: Iterable[Object]) -> Decimal:
    return sum((objects.pod_requests(pod).get(resource, Decimal()) for pod in pods), Decimal())
