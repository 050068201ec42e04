"""Storage whose provisioner, fake or real, answers as the scenario decides."""

from conformance.api import objects
from conformance.api.kinds import Object
from conformance.backends.storage.pools import Pools
from conformance.backends.storage.protocol import StorageClass, StorageRequest
from conformance.backends.storage.provisioner import FakeProvisioner
from conformance.backends.storage.scripts import ERROR_CODES, RESOURCE_EXHAUSTED
from conformance.base.errors import SetupError, did_you_mean
from conformance.providers.abilities import Ability
from conformance.world.claim import Claim
from conformance.world.context import Context
from conformance.world.node import NodeOrName, name_of
from conformance.world.storage import Storage

_AMPLE_BYTES = 2**40


class ScriptedStorage(Storage):
    """A class whose claims are served from a pool on each node."""

    def hold(self, claim: Claim) -> None:
        """Leave the claim unanswered. Call it before a pod uses the claim."""
        self._context.scope.require(Ability.HOLD_PREBIND)
        with self._context.action(f"hold claim {claim}"):
            self._class.scripts.hold(claim.key)

    def release(self, claim: Claim, *, on: NodeOrName | None = None) -> None:
        """Provision the claim if its pool has room. `on` overrides the selected node."""
        text = f"release claim {claim}"
        with self._controlling(f"{text}, to be placed on {on}") if on else self._context.action(text):
            self._class.scripts.release(claim.key, name_of(on))

    def reject(self, claim: Claim) -> None:
        """Answer a held claim's request with "no room on that node", which removes its selected node."""
        self._refuse(claim, RESOURCE_EXHAUSTED, f"reject claim {claim}")

    def fail(self, claim: Claim, code: str = "Internal") -> None:
        """Answer a held claim's request with another gRPC error, which keeps its selected node."""
        if code not in ERROR_CODES:
            raise SetupError(f"{code} is not an error to fail a claim with.{did_you_mean(code, ERROR_CODES)}")
        self._refuse(claim, code, f"fail claim {claim} with {code}")

    def set_pool(self, node: NodeOrName, size: str) -> None:
        with self._controlling(f"set the pool on {node} to {size}"):
            self._class.resize(str(node), size_in_bytes(size))

    def _refuse(self, claim: Claim, code: str, action: str) -> None:
        """Refuse the claim's request, waiting for it if it has not come yet. The claim stays held."""
        with self._controlling(action):
            if not self._class.scripts.of(claim.key).held:
                raise SetupError(f"Cannot {action}, which is not held. Use world.storage(hold=True).")
            refusal = self._class.scripts.refuse(claim.key, code)
            self._context.wait(
                f"the provisioner to be asked for claim {claim}",
                lambda: refusal.given,
                lambda: f"no request had come and {claim._seen()}",
                claim._details,
            )
            if refusal.claim:
                claim._skip_to(refusal.claim)


class Provisioner:
    """A fake provisioner with room for any claim. Its methods take claim names, and never wait."""

    def __init__(self, context: Context, manifest: Object, request: StorageRequest) -> None:
        self._context, nodes, served = context, context.nodes, StorageClass(manifest, manifest["provisioner"])
        pools = Pools(context.scope, nodes, served, tracking=False)
        nodes.on_change(lambda node: pools.resize(node, _AMPLE_BYTES), pools.remove)
        self._fake = FakeProvisioner(context.scope, nodes, served, pools, request)

    def release(self, claim: str) -> None:
        with self._context.action(f"release claim {claim}"):
            self._fake.scripts.release(claim)

    def reject(self, claim: str) -> None:
        """Answer the claim's present or next request with "no room on that node"."""
        with self._context.action(f"reject claim {claim}"):
            self._fake.scripts.refuse(claim, RESOURCE_EXHAUSTED)

    def stop(self) -> None:
        with self._context.action("stop the provisioner"):
            self._fake.stop()


def size_in_bytes(size: str) -> int:
    try:
        return int(objects.quantity(size))
    except ValueError:
        raise SetupError(f"{size!r} is not a size. Write one like 10Gi.") from None
