"""Decides which cases can run on the user's own cluster, whose version and gates the suite cannot change."""

from conformance.api import kubeconfig, objects
from conformance.api.client import Client
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, KUBE_COMPONENTS, SCHEDULER
from conformance.base.errors import CannotRun, UsageError
from conformance.base.gates import Gates, format_gates, gate_components, gate_name, gates_in, gates_of
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.source import OLDEST
from conformance.configuration.profiles import DEFAULT_SCHEDULER
from conformance.providers.abilities import OF_FAKE_NODES, Ability, Lacks, because
from conformance.providers.cluster import UNKNOWN, ClusterFacts, Infrastructure, Workers
from conformance.providers.existing import survey
from conformance.providers.existing.pool import NOT_OURS, ExistingCluster
from conformance.providers.options import EXISTING, SCRIPTED, ClusterOptions
from conformance.providers.provider import Provider
from conformance.providers.spec import ClusterSpec

_ALWAYS_LACKS = {
    **because("that takes fake nodes, and these nodes are real", *OF_FAKE_NODES),
    **because(
        "the suite changes no kubelet of an existing cluster",
        *(Ability.SIZE_NODE, Ability.INSTALL_DRIVER, Ability.RESTART_KUBELET, Ability.RUN_KUBEADM),
    ),
    Ability.SCRIPT_ATTACHER: "a real kubelet cannot mount the volumes of a fake CSI driver",
    **because(
        "that takes a server on this machine's loopback, which this control plane cannot reach",
        *(Ability.HOLD_FILTER, Ability.ASK_SCHEDULER, Ability.INJECT_FAULT),
    ),
    Ability.EVEN_NODES: "other people's pods may run on these nodes",
    Ability.ADD_NAMESPACE: "the suite watches only one namespace on an existing cluster",
    Ability.APPLY_CLUSTER_WIDE: "cluster-wide objects could affect other people's storage or requests",
    Ability.DETECT_STALL: "anyone's write to this cluster can make the scheduler retry a pod",
    Ability.ADD_NODE: "on an existing cluster, a pod's node affinity allows only the case's earlier nodes",
    Ability.HOLD_DETACH: "a fake attachment would be written into a real node's status",
    **because("the suite cannot signal a pod's container here", Ability.HOLD_TERMINATION, Ability.END_POD),
    **because(
        NOT_OURS,
        *(Ability.CHANGE_RELEASE, Ability.CHANGE_MINOR, Ability.SECOND_SCHEDULER, Ability.SERVE_ALL_APIS),
        *(Ability.CONFIGURE_SCHEDULER, Ability.CONFIGURE_CONTROLLER_MANAGER, Ability.TRACE_SCHEDULER),
    ),
}


class ExistingProvider(Provider):
    def __init__(self, options: ClusterOptions, wanted: Version | None, say: Say) -> None:
        assert options.kubeconfig
        self._options = options
        with kubeconfig.connected(options.kubeconfig, options.context) as client:
            self._read_components(client)
            workers = Workers(survey.usable_nodes(client, options.node_selector), options.images.pause)
            own_class = survey.usable_class(client, options.storage_class) if options.storage_class else None
        self._real = Infrastructure(workers, storage_class=own_class)
        self.lacks = {**_ALWAYS_LACKS, **self._disruptions_lacking()}
        if wanted and not wanted.covers(self.version):
            raise UsageError(
                f"Kubernetes {wanted} was asked for, but this cluster runs {self.version}. "
                "Leave out --kube-version."
            )
        if not self.version.at_least(OLDEST):
            raise UsageError(f"This cluster runs {self.version}; the suite needs {OLDEST} or later.")
        if conflict := self._conflict(options.gates):
            raise UsageError(
                f"--feature-gates says what an existing cluster has, and changes nothing. {conflict}"
            )

    def _read_components(self, client: Client) -> None:
        api_version = survey.api_version(client)
        survey.check_access(client, self._options.is_disruptive)
        pods = self._pods = {name: survey.pods_of(client, name) for name in KUBE_COMPONENTS}
        self._components = {
            name: survey.reported_facts(client, name, pods[name])
            or survey.unread_facts(name, api_version if name == API_SERVER else UNKNOWN)
            for name in KUBE_COMPONENTS
        }
        scheduler = self._components[SCHEDULER].version
        self.version = Version.parse(api_version if scheduler == UNKNOWN else scheduler)
        if self._options.configuration.scheduler_name != DEFAULT_SCHEDULER:
            # --scheduler-name may be another program, so kube-scheduler's version and gates do not apply.
            pods[SCHEDULER], self._components[SCHEDULER] = [], survey.unread_facts(SCHEDULER, UNKNOWN)

    def _flagged_gates(self, component: str) -> set[str]:
        """Return the gates on the command lines of a component's pods."""
        containers = (pod["spec"]["containers"][0] for pod in self._pods[component])
        lines = ([*each.get("command", []), *each.get("args", [])] for each in containers)
        return {gate for line in lines for gate in gates_in(line)}

    def pool(self, owner: str) -> ExistingCluster:
        name = f"{EXISTING}-{self.version}"
        facts = ClusterFacts(name, EXISTING, SCRIPTED, self._components, ["provisioner"], 0)
        return ExistingCluster(self._options, facts, self._real)

    def has_gate(self, name: str) -> bool:
        reported = (gate for facts in self._components.values() for gate in facts.gates)
        return name in (*reported, *map(gate_name, self._options.gates))

    def changed_gates(self, spec: ClusterSpec) -> list[str]:
        flagged = (gate for component in KUBE_COMPONENTS for gate in self._flagged_gates(component))
        return sorted({*map(gate_name, (*flagged, *spec.run_gates))} - {*map(gate_name, spec.case_gates)})

    def _complete(self, spec: ClusterSpec) -> ClusterSpec:
        if conflict := self._conflict(spec.case_gates):
            raise CannotRun(conflict)
        for gate in spec.default_gates:
            needs = f"Needs {gate_name(gate)} at its default"
            for component in gate_components(gate):
                if not self._pods[component]:
                    raise CannotRun(f"{needs}, and it is unknown whether this cluster sets it.")
                if self._flagged_gates(component) & {gate_name(gate), "AllAlpha", "AllBeta"}:
                    raise CannotRun(f"{needs}, and this cluster sets it.")
        return spec

    def _disruptions_lacking(self) -> Lacks:
        if not self._options.is_disruptive:
            allowed = "which only --disruptive allows"
            return {
                **because(f"that changes a real node, {allowed}", Ability.CHANGE_NODE, Ability.RELABEL_NODE),
                Ability.RESTART_COMPONENT: f"that stops a component, {allowed}",
                Ability.OWN_CLUSTER: f"that could crash a component, {allowed}",
            }
        if self._options.configuration.scheduler_name != DEFAULT_SCHEDULER:
            return {Ability.RESTART_COMPONENT: "the suite cannot tell which program --scheduler-name names"}
        for pods in (self._pods[SCHEDULER], self._pods[CONTROLLER_MANAGER]):
            if not (pods and all("kubernetes.io/config.mirror" in objects.annotations(pod) for pod in pods)):
                return {Ability.RESTART_COMPONENT: "this control plane does not run as static pods"}
        return {}

    def _conflict(self, needed: Gates) -> str | None:
        """Return how the cluster's gates differ from `needed`. If unreadable, trust --feature-gates."""
        for component, facts in self._components.items():
            is_readable = any(isinstance(on, bool) for on in facts.gates.values())
            actual = facts.gates if is_readable else gates_of(component, self._options.gates)
            for gate, on in gates_of(component, needed).items():
                wanted = format_gates({f"{component}:{gate}": on})
                if gate not in actual and not is_readable:
                    return f"Needs {wanted}, and that gate is unknown here. State it in --feature-gates."
                if actual.get(gate) != on:
                    state = f"it {'on' if actual[gate] else 'off'}" if gate in actual else "no such gate"
                    return f"Needs {wanted}, and this cluster has {state}."
        return None
