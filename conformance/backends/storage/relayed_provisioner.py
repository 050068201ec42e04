"""Lets a scenario control the real provisioner: the relay holds each CreateVolume until its script allows.

The real driver answers every call that is let through. If the driver has pools, it also makes the rejections.
"""

import math
from functools import partial

from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.backends.scope import Scope
from conformance.backends.storage.protocol import StorageClass, StorageRequest
from conformance.backends.storage.scripts import RESOURCE_EXHAUSTED, Script, Scripts
from conformance.base.errors import SetupError
from conformance.history import format as entries
from conformance.providers.cluster import RealDriver
from conformance.relay.csi import Refused, Relay


class RelayedProvisioner:
    def __init__(
        self, scope: Scope, real: RealDriver, storage_class: StorageClass, pool: str, request: StorageRequest
    ) -> None:
        self._scope, self._recorder = scope, scope.recorder
        self._real, self._driver, self._pool = real, real.description, pool
        self._class, self._request = storage_class.name, request
        self.version: str | None = None
        """The driver's version, once the driver has run."""
        # In bulk, calls pass at once: finding a call's claim takes a list of all claims.
        self._is_scripted = not request.bulk
        self.scripts = Scripts(request.hold)
        self._relays: dict[str, Relay] = {}
        self._rejected_at: dict[str, int] = {}
        """The resource version of each rejected claim that still has its selected node."""
        scope.cleanup.callback(self._stop)
        scope.recorder.subscribe(kinds.CLAIM, self._notice_rejection)

    def _stop(self) -> None:
        for relay in self._relays.values():
            relay.withdraw(self._pool)
        self.scripts.close()

    def resize(self, node: str, size: int) -> None:
        """Set the size of a node's pool, and wait until it is published if the class publishes capacity."""
        if node not in self._relays:
            relay = self._real.relay(node, self._request.publishes, self._recorder.abort)
            self.version = relay.plugin_info()[1]
            relay.serve(self._pool, partial(self._answer, node))
            self._relays[node] = relay
        if self._driver.pools:
            self._recorder.record(entries.POOL, storage_class=self._class, node=node, bytes=size)
            self._relays[node].resize(self._pool, size)
        if self._request.publishes and not self._request.immediate:
            problem = f"The provisioner on {node} published no capacity"
            self._scope.wait_for(lambda: self._is_published(node), problem)

    def _is_published(self, node: str) -> bool:
        published = {
            objects.quantity(each["capacity"])
            for each in self._recorder.all(kinds.CAPACITY)
            if each["storageClassName"] == self._class
            and each.get("nodeTopology") == {"matchLabels": {self._driver.topology_key: node}}
        }
        return published == {self._relays[node].free(self._pool)} if self._driver.pools else bool(published)

    def _answer(self, node: str, volume: str, request: bytes) -> bytes:
        if not self._is_scripted:
            return self._relays[node].create(self._pool, request)
        try:
            claim, script = self._wait_until_due(node, volume.removeprefix("pvc-"))
        except SetupError as error:
            # After this code the provisioner forgets the call, and starts again from the claim.
            raise Refused("Internal", str(error)) from None
        name, refusal = self._recorder.key(claim), script.refusal
        if refusal and refusal.code != RESOURCE_EXHAUSTED:
            self.scripts.mark_given(name, refusal, claim)
            self._recorder.action("relay", f"fail claim {name} with {refusal.code}")
            raise Refused(refusal.code, "as scripted")
        target = script.misplace_on or node
        if not refusal:
            self._recorder.action("relay", f"pass claim {name} to the driver on {target}")
            return self._relays[target].create(self._pool, request)
        passing = f"pass claim {name} to the filled driver on {target}"
        self._recorder.action("relay", passing if self._driver.pools else f"reject claim {name}")
        self._rejected_at[name] = objects.version(claim)
        return self._relays[target].create_while_full(self._pool, request)

    def _wait_until_due(self, node: str, uid: str) -> tuple[Object, Script]:
        name = self._recorder.key(self._current_claim(uid))
        while True:
            self.scripts.wait_due(name)
            # This also settles a rejection that has taken effect, which must not hit the next selection too.
            claim = self._current_claim(uid)
            if objects.selected_node(claim) != node or claim["spec"].get("volumeName"):
                raise SetupError("The claim has moved on while the call was held.")
            if (script := self.scripts.of(name)).is_due:
                return claim, script

    def _current_claim(self, uid: str) -> Object:
        if not self.scripts.is_closed:
            self._recorder.catch_up(kinds.CLAIM, self._scope.timeout_s)
            for claim in self._recorder.all(kinds.CLAIM):
                if objects.uid(claim) == uid:
                    return claim
        raise SetupError("The claim is gone, or its world has ended.")

    def _notice_rejection(self, claim: Object) -> None:
        """A rejection counts once the claim loses its node, since that write can meet a conflict."""
        name = self._recorder.key(claim)
        is_newer = objects.version(claim) > self._rejected_at.get(name, math.inf)
        if is_newer and not objects.selected_node(claim):
            del self._rejected_at[name]
            if refusal := self.scripts.of(name).refusal:
                self.scripts.mark_given(name, refusal, claim)
