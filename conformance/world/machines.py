"""What an operator does on the machines of a kind cluster: restart kubelets, and upgrade with kubeadm."""

from conformance.backends.choice import real_kubelets
from conformance.base import timeouts
from conformance.base.components import API_SERVER, KUBELET
from conformance.base.gates import Gates, format_gates, of_kubelets
from conformance.providers.abilities import Ability
from conformance.providers.cluster import ComponentFacts
from conformance.providers.spec import Release
from conformance.results.model import Restart
from conformance.world.component import Component
from conformance.world.context import Context
from conformance.world.node import NodeOrName


class Kubelets:
    """The kubelets of all workers, which a scenario restarts together."""

    def __init__(self, context: Context) -> None:
        self._context, self._kubelets = context, real_kubelets(context.scope)

    def takes(self, gate: str) -> bool:
        """Return whether the feature gate goes to kubelets. Fake nodes and the user's own take none."""
        return bool(self._kubelets and of_kubelets({gate: True}))

    def restart(self, *, gates: Gates | None = None) -> None:
        """Restart every kubelet, from now on with these gates. The pods keep running."""
        scope, own = self._context.scope, of_kubelets(gates or {})
        scope.require(Ability.RESTART_KUBELET)
        assert self._kubelets
        with self._context.action(f"restart the kubelets with {format_gates(own) or 'the same gates'}"):
            _report(self._context, KUBELET, self._kubelets.restart(own), own)


class Kubeadm:
    """Upgrades the cluster as kubeadm's manual says. Declare `Ability.RUN_KUBEADM`.

    The control plane stays in kubeadm's static pods, and the run's flags, gates and scheduler configuration
    go into kubeadm's configuration. A component that crashes is started again by its kubelet, so that fails
    the case only if it logged a panic or if work does not finish.
    """

    def __init__(self, context: Context) -> None:
        self._context, self._cluster = context, context.scope.cluster

    def upgrade_control_plane(self, release: Release) -> None:
        """Run `kubeadm upgrade apply`, which also upgrades etcd and kube-proxy.

        A rollback leaves etcd as it is, since that would take etcd's own downgrade procedure or a backup.
        """
        self._require()
        self._context.scope.reconnect_s = timeouts.RECONNECT_S
        with self._context.action(f"run kubeadm upgrade apply for the {release} release"):
            for name, facts in self._cluster.upgrade_control_plane(release).items():
                # Changes from before the upgrade must not be judged by the new gates.
                for kind in self._context.recorder.recorded_kinds if name == API_SERVER else ():
                    self._context.catch_up(kind)
                Component(self._context, name)._record_running(facts)
                _report(self._context, name, facts, {})

    def replace_kubelet(self, node: NodeOrName, release: Release) -> None:
        """Run `kubeadm upgrade node`, and start the kubelet of that release. Drain the node first."""
        self._require()
        with self._context.action(f"give {node} the kubelet of the {release} release"):
            _report(self._context, KUBELET, self._cluster.replace_kubelet(str(node), release), {})

    def _require(self) -> None:
        self._context.scope.require(Ability.RUN_KUBEADM, declared_as="[Ability.RUN_KUBEADM]")


def _report(context: Context, component: str, facts: ComponentFacts, asked: Gates) -> None:
    gates = {gate: facts.gates[gate] is True for gate in asked if gate in facts.gates}
    restart = Restart(component=component, version=facts.version, emulated_version=None, gates=gates)
    context.report.restarts.append(restart)
