"""Storage with the scripted provisioner behind it."""

from conformance.actors.pools import Pools
from conformance.actors.provisioner import ERROR_CODES, RESOURCE_EXHAUSTED, Provisioner, Refusal
from conformance.api import objects
from conformance.base.errors import SetupError, did_you_mean
from conformance.world.claim import Claim
from conformance.world.node import NodeOrName, name_of
from conformance.world.stage import Stage
from conformance.world.storage import Storage


class ScriptedStorage(Storage):
    """A class whose claims the played provisioner serves from a pool on each node."""

    def __init__(
        self, stage: Stage, immediate: bool, tracking: bool, publish: bool, hold: bool, pool: str
    ) -> None:
        self._pool_bytes = _bytes(pool)
        super().__init__(stage, immediate, tracking=tracking, dynamic=True)
        self._pools = Pools(
            stage.client, stage.recorder, stage.namespace, self.driver, self.name, tracking and publish
        )
        stage.nodes.on_change(self._node_added, self._pools.remove)
        self._provisioner = Provisioner(
            stage.client, stage.recorder, stage.namespace, self._class, self._pools, hold
        )
        stage.actors.callback(self._provisioner.stop)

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
            self._pools.resize(str(node), _bytes(size))

    def _node_added(self, node: str) -> None:
        self._pools.resize(node, self._pool_bytes)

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
