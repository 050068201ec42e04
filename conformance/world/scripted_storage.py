"""Storage whose answers a scenario decides: those of the played provisioner, or of the real one."""

from collections.abc import Callable
from typing import Protocol

from conformance.actors.nodes import Listener, Placement
from conformance.actors.pools import Pools
from conformance.actors.provisioner import ERROR_CODES, RESOURCE_EXHAUSTED, Provisioner, Refusal, Script
from conformance.actors.zones import ZonalPools, Zones
from conformance.api import kinds, objects
from conformance.base.errors import CannotRun, SetupError, did_you_mean
from conformance.providers.cluster import HostPath
from conformance.relay import hostpath as csi
from conformance.world.claim import Claim
from conformance.world.node import NodeOrName, name_of
from conformance.world.stage import Stage
from conformance.world.storage import RealDriver, Storage


class _Scriptable(Protocol):
    def script(self, claim: str) -> Script: ...

    def look_at(self, claim: str) -> None: ...

    def stop(self) -> None: ...


class ScriptedStorage(Storage):
    """A class whose claims are served from a pool on each node."""

    _provisioner: _Scriptable
    _resize: Callable[[str, int], None]

    def __init__(
        self,
        stage: Stage,
        immediate: bool,
        tracking: bool,
        publish: bool,
        hold: bool,
        pool: str,
        zonal: bool = False,
    ) -> None:
        pool_bytes = _bytes(pool)
        if zonal and (stage.infrastructure.hostpath or stage.infrastructure.workers):
            raise CannotRun("Needs zonal storage, which only played nodes and the played provisioner have.")
        if stage.infrastructure.hostpath:
            removed = self._use_real_driver(
                stage, stage.infrastructure.hostpath, immediate, tracking, tracking and publish, hold
            )
        else:
            removed = self._use_played_driver(stage, immediate, tracking, tracking and publish, hold, zonal)
        stage.actors.callback(self._provisioner.stop)
        stage.nodes.on_change(lambda node: self._resize(node, pool_bytes), removed)

    def hold(self, claim: Claim) -> None:
        """Leave the claim unanswered. Call it before a pod uses the claim."""
        with self._stage.action(f"hold claim {claim}"):
            self._provisioner.script(claim.name).held = True

    def release(self, claim: Claim, *, on: NodeOrName | None = None) -> None:
        """Answer from now on as the pools allow; with `on`, put the volume there whatever was selected."""
        with self._stage.action(f"release claim {claim}" + (f", to be placed on {on}" if on else "")):
            script = self._provisioner.script(claim.name)
            script.misplace_on, script.held = name_of(on), False
            self._provisioner.look_at(claim.name)

    def reject(self, claim: Claim) -> None:
        """Answer a held claim's request with "no room on that node", which removes its selected node."""
        self._refuse(claim, RESOURCE_EXHAUSTED, f"reject claim {claim}")

    def fail(self, claim: Claim, code: str = "Internal") -> None:
        """Answer a held claim's request with another gRPC error, which keeps its selected node."""
        if code not in ERROR_CODES:
            raise SetupError(f"{code} is not an error to fail a claim with.{did_you_mean(code, ERROR_CODES)}")
        self._refuse(claim, code, f"fail claim {claim} with {code}")

    def set_pool(self, node: NodeOrName, size: str) -> None:
        with self._stage.action(f"set the pool on {node} to {size}"):
            self._resize(str(node), _bytes(size))

    def _use_played_driver(
        self, stage: Stage, immediate: bool, tracking: bool, publishes: bool, hold: bool, zonal: bool
    ) -> Listener:
        super().__init__(stage, immediate, tracking=tracking, dynamic=True, zonal=zonal)
        stage.plays_provisioner = True
        places: Placement = Zones(stage.client, stage.nodes) if zonal else stage.nodes
        around = (stage.client, stage.recorder, places, stage.namespace)
        pools = (ZonalPools if zonal else Pools)(*around, self.driver, self.name, publishes)
        self._provisioner, self._resize = Provisioner(*around, self._class, pools, hold), pools.resize
        return pools.remove

    def _use_real_driver(
        self, stage: Stage, hostpath: HostPath, immediate: bool, tracking: bool, publishes: bool, hold: bool
    ) -> Listener:
        # Imported here because gRPC takes a time to load that other runs should not pay.
        from conformance.actors.hostpath import RelayedProvisioner

        driver = csi.PUBLISHING if publishes else csi.SILENT
        pool = stage.name(driver).replace(driver, "pool")
        registered = stage.client.get(kinds.CSI_DRIVER.path(name=driver))
        if pool not in csi.POOLS:
            raise CannotRun(f"Needs more than the {len(csi.POOLS)} pools that a host-path driver has here.")
        if registered and registered["spec"]["storageCapacity"] != tracking:
            raise CannotRun("Needs a third host-path driver, for a class that is tracked but not published.")
        real = RealDriver(driver, csi.TOPOLOGY_KEY, {csi.POOL_PARAMETER: pool})
        super().__init__(stage, immediate, tracking=tracking, dynamic=True, real=real)
        provisioner = RelayedProvisioner(
            stage.recorder,
            self.name,
            pool,
            lambda node: hostpath.relay(driver, node, stage.recorder.report_trouble),
            hold,
            publishes and not immediate,
            stage.timeout_s,
            is_scripted=not stage.cluster.spec.is_under_load,
        )
        self._provisioner, self._resize = provisioner, provisioner.resize
        # With this driver no node is ever removed.
        return lambda node: None

    def _refuse(self, claim: Claim, code: str, action: str) -> None:
        """Waits for the request if it has not come yet. The claim stays held afterwards."""
        script = self._provisioner.script(claim.name)
        if not script.held:
            raise SetupError(f"Cannot {action}, which is not held. Use world.storage(hold=True).")
        with self._stage.action(action):
            refusal = script.refusal = Refusal(code)
            self._provisioner.look_at(claim.name)
            self._stage.wait(
                f"the provisioner to be asked for claim {claim}",
                lambda: refusal.given,
                lambda: f"no request had come and {claim._seen()}",
                claim._details,
            )
            if refusal.claim:
                claim._skip_to(refusal.claim)


def _bytes(size: str) -> int:
    try:
        return int(objects.quantity(size))
    except ValueError:
        raise SetupError(f"{size!r} is not a size. Write one like 10Gi.") from None
