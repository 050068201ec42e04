"""Programs that run on this machine."""

from pathlib import Path

from conformance.base.gates import ETCD
from conformance.base.versions import Version
from conformance.binaries.autoscaler import AutoscalerProgram
from conformance.binaries.cache import Say
from conformance.binaries.csi import CsiPrograms
from conformance.binaries.programs import Programs
from conformance.binaries.resolve import resolve
from conformance.plugin.settings import Settings
from conformance.plugin.targets.programs import ProgramsTarget
from conformance.providers.abilities import HOSTPATH_LACKS, Ability, because
from conformance.providers.local.provider import LocalProvider
from conformance.relay.hostpath import DRIVER, PROVISIONER
from conformance.world.guests import Guests


class LocalTarget(ProgramsTarget):
    def __init__(self, settings: Settings, wanted: Version | None, say: Say) -> None:
        self._csi = (
            CsiPrograms.probe(settings.csi_bin_dir, (DRIVER, PROVISIONER)) if settings.csi_bin_dir else None
        )
        autoscaler = AutoscalerProgram.probe(settings.autoscaler) if settings.autoscaler else None
        self._lacks = {
            **({} if autoscaler else because("no --autoscaler FILE was given", Ability.AUTOSCALE)),
            **(HOSTPATH_LACKS if self._csi else {}),
        }
        super().__init__(settings, wanted, say)
        self.guests = Guests(settings.drain_command, autoscaler, self.guests.kubectl)

    def provider(self, owner: str) -> LocalProvider:
        return LocalProvider(owner, self._settings.start_timeout_s, self._csi)

    def _resolve(self, wanted: Version | None, folder: Path | None, is_previous: bool) -> Programs:
        if is_previous:
            return resolve(
                wanted, folder, self._say, self._settings.source, self.programs[ETCD], "--upgrade-from"
            )
        return resolve(wanted, folder, self._say, self._settings.source)
