"""A scenario's say over the real provisioner: at the relay, each CreateVolume waits for its script.

Whatever is let through is answered by the real driver, a rejection included.
"""

import math
import threading
from collections.abc import Callable
from functools import partial

from conformance.actors.provisioner import RESOURCE_EXHAUSTED, Script
from conformance.api import kinds, objects
from conformance.api.kinds import Object
from conformance.base.errors import SetupError
from conformance.history import format as entries
from conformance.history.recorder import Recorder
from conformance.relay.csi import Refused, Relay
from conformance.relay.hostpath import TOPOLOGY_KEY


class RelayedProvisioner:
    def __init__(
        self,
        recorder: Recorder,
        storage_class: str,
        pool: str,
        relay_on: Callable[[str], Relay],
        hold: bool,
        publishes: bool,
        timeout_s: float,
        is_scripted: bool = True,
    ) -> None:
        """Unless it `is_scripted`, calls pass at once: finding a call's claim takes a list of all claims."""
        self._is_scripted = is_scripted
        self._recorder = recorder
        self._class = storage_class
        self._pool = pool
        self._relay_on = relay_on
        self._hold = hold
        self._publishes = publishes
        self._timeout_s = timeout_s
        self._relays: dict[str, Relay] = {}
        self._scripts: dict[str, Script] = {}
        self._rejected_at: dict[str, int] = {}
        """The version of each claim that is to lose its selected node."""
        self._scripted = threading.Condition()
        self._stopping = False
        recorder.subscribe(kinds.CLAIM, self._notice_rejection)

    def stop(self) -> None:
        for relay in self._relays.values():
            relay.withdraw(self._pool)
        with self._scripted:
            self._stopping = True
            self._scripted.notify_all()

    def script(self, claim: str) -> Script:
        """Change it, then call `look_at`."""
        return self._scripts.setdefault(claim, Script(held=self._hold))

    def look_at(self, claim: str) -> None:
        with self._scripted:
            self._scripted.notify_all()

    def resize(self, node: str, size: int) -> None:
        """Return once the provisioner has published it, if it does."""
        if node not in self._relays:
            relay = self._relay_on(node)
            relay.serve(self._pool, partial(self._answer, node))
            self._relays[node] = relay
        self._recorder.record(entries.POOL, storage_class=self._class, node=node, bytes=size)
        self._relays[node].resize(self._pool, size)
        if self._publishes and not self._recorder.wait(lambda: self._is_published(node), self._timeout_s):
            raise SetupError(
                self._recorder.trouble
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
            claim, script = self._wait_for_turn(node, volume.removeprefix("pvc-"))
        except SetupError as error:
            # After this code the provisioner forgets the call, and starts again from the claim.
            raise Refused("Internal", str(error)) from None
        name, refusal = objects.name(claim), script.refusal
        if refusal and refusal.code != RESOURCE_EXHAUSTED:
            script.refusal, refusal.claim, refusal.given = None, claim, True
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

    def _wait_for_turn(self, node: str, uid: str) -> tuple[Object, Script]:
        script = self.script(objects.name(self._current_claim(uid)))

        def is_due() -> bool:
            return not script.held or script.refusal is not None

        while True:
            with self._scripted:
                self._scripted.wait_for(lambda: self._stopping or is_due())
            # This also settles a rejection that has taken effect, which must not hit the next selection too.
            claim = self._current_claim(uid)
            if objects.selected_node(claim) != node or claim["spec"].get("volumeName"):
                raise SetupError("The claim has moved on while the call was held.")
            if is_due():
                return claim, script

    def _current_claim(self, uid: str) -> Object:
        if not self._stopping:
            self._recorder.catch_up(kinds.CLAIM, self._timeout_s)
            for claim in self._recorder.all(kinds.CLAIM):
                if objects.uid(claim) == uid:
                    return claim
        raise SetupError("The claim is gone, or its world has ended.")

    def _notice_rejection(self, claim: Object) -> None:
        """The provisioner's write can meet a conflict. It then calls again, and is rejected again."""
        name = objects.name(claim)
        if not objects.selected_node(claim) and objects.version(claim) > self._rejected_at.get(
            name, math.inf
        ):
            del self._rejected_at[name]
            script = self.script(name)
            if refusal := script.refusal:
                script.refusal, refusal.claim, refusal.given = None, claim, True
