"""A scenario's say over the real provisioner: at the relay, each CreateVolume waits for its script.

Whatever is let through is answered by the real driver, a rejection included.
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
from conformance.providers.cluster import HostPath
from conformance.relay.csi import Refused, Relay
from conformance.relay.hostpath import TOPOLOGY_KEY


class RelayedProvisioner:
    def __init__(
        self,
        scope: Scope,
        hostpath: HostPath,
        storage_class: StorageClass,
        pool: str,
        request: StorageRequest,
    ) -> None:
        self._recorder, self._timeout_s = scope.recorder, scope.timeout_s
        self._hostpath, self._pool = hostpath, pool
        self._class, self._driver = storage_class.name, storage_class.driver
        self._publishes = request.publishes and not request.immediate
        # In bulk, calls pass at once: finding a call's claim takes a list of all claims.
        self._is_scripted = not request.bulk
        self.scripts = Scripts(request.hold)
        self._relays: dict[str, Relay] = {}
        self._rejected_at: dict[str, int] = {}
        """The version of each claim that is to lose its selected node."""
        scope.cleanup.callback(self._stop)
        scope.recorder.subscribe(kinds.CLAIM, self._notice_rejection)

    def _stop(self) -> None:
        for relay in self._relays.values():
            relay.withdraw(self._pool)
        self.scripts.close()

    def resize(self, node: str, size: int) -> None:
        """Return once the provisioner has published it, if it does."""
        if node not in self._relays:
            relay = self._hostpath.relay(self._driver, node, self._recorder.abort)
            relay.serve(self._pool, partial(self._answer, node))
            self._relays[node] = relay
        self._recorder.record(entries.POOL, storage_class=self._class, node=node, bytes=size)
        self._relays[node].resize(self._pool, size)
        if self._publishes and not self._recorder.wait(lambda: self._is_published(node), self._timeout_s):
            raise SetupError(
                self._recorder.abort_reason
                or f"The provisioner on {node} published no capacity in {self._timeout_s:g} s."
            )

    def _is_published(self, node: str) -> bool:
        published = {
            objects.quantity(each["capacity"])
            for each in self._recorder.all(kinds.CAPACITY)
            if each["storageClassName"] == self._class
            and each.get("nodeTopology") == {"matchLabels": {TOPOLOGY_KEY: node}}
        }
        return published == {self._relays[node].free(self._pool)}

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
        self._recorder.action(
            "relay", f"pass claim {name} to the {'filled ' * bool(refusal)}driver on {target}"
        )
        if refusal:
            self._rejected_at[name] = objects.version(claim)
            return self._relays[target].create_while_full(self._pool, request)
        return self._relays[target].create(self._pool, request)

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
            self._recorder.catch_up(kinds.CLAIM, self._timeout_s)
            for claim in self._recorder.all(kinds.CLAIM):
                if objects.uid(claim) == uid:
                    return claim
        raise SetupError("The claim is gone, or its world has ended.")

    def _notice_rejection(self, claim: Object) -> None:
        """The provisioner's write can meet a conflict. It then calls again, and is rejected again."""
        name = self._recorder.key(claim)
        is_newer = objects.version(claim) > self._rejected_at.get(name, math.inf)
        if is_newer and not objects.selected_node(claim):
            del self._rejected_at[name]
            if refusal := self.scripts.of(name).refusal:
                self.scripts.mark_given(name, refusal, claim)
