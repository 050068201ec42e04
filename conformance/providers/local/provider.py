"""Supplies clusters of local processes. They start quickly, so a change of gates gets a new cluster."""

from dataclasses import replace
from pathlib import Path

from conformance.base.components import ETCD
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.commands import DRAIN_COMMAND
from conformance.binaries.folder import AutoscalerProgram, CsiPrograms
from conformance.binaries.programs import Programs
from conformance.binaries.resolve import resolve
from conformance.providers.abilities import OF_CENTRAL_PROVISIONER, Ability, because, require
from conformance.providers.local.cluster import LocalCluster
from conformance.providers.options import ClusterOptions
from conformance.providers.own import OwnClusterProvider
from conformance.providers.pool import ClusterPool
from conformance.providers.spec import ClusterSpec
from conformance.relay.sidecars import ATTACHER, HOSTPATH_PLUGIN, PROVISIONER

_LACKS = because("only --provider kind has real kubelets", Ability.RESTART_KUBELET, Ability.RUN_KUBEADM)


class LocalProvider(OwnClusterProvider):
    def __init__(self, options: ClusterOptions, wanted: Version | None, say: Say) -> None:
        self._driver, self._csi = options.read_driver(), None
        if self._driver and options.csi_driver:
            self._csi = CsiPrograms.find(
                options.csi_driver, self._driver.command[0], PROVISIONER, options.csi_bin_dir
            )
        elif options.csi_bin_dir:
            self._csi = CsiPrograms.probe(options.csi_bin_dir, (HOSTPATH_PLUGIN, PROVISIONER), ATTACHER)
        autoscaler = AutoscalerProgram.probe(options.autoscaler) if options.autoscaler else None
        why = "your driver has a provisioner for each node, so none serves a node that is gone or lacks it"
        self.lacks = _LACKS | (because(why, *OF_CENTRAL_PROVISIONER) if options.csi_driver else {})
        super().__init__(options, wanted, say)
        drain_command = DRAIN_COMMAND.located(options.drain_command)
        self.tools = replace(self.tools, drain_command=drain_command, autoscaler=autoscaler)

    def pool(self, owner: str) -> ClusterPool:
        return ClusterPool(LocalCluster, owner)

    def _complete(self, spec: ClusterSpec) -> ClusterSpec:
        if not self.tools.autoscaler:
            require(spec.needs, because("no --autoscaler FILE was given", Ability.AUTOSCALE))
        return replace(super()._complete(spec), driver=self._driver, csi=self._csi)

    def _resolve(self, wanted: Version | None, folder: Path | None, is_previous: bool) -> Programs:
        etcd, option = (self.programs[ETCD], "--upgrade-from") if is_previous else (None, "--bin-dir")
        return resolve(wanted, folder, self._say, self._options.required_source, etcd, option)
