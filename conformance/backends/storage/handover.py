"""Holds a claim whose driver the suite does not control.

A provisioner takes a claim up only once the volume controller has named it in an annotation. A webhook
refuses that one write while the claim is held, so the driver is asked for nothing that it could leak.
"""

from conformance.api import kinds, manifests
from conformance.backends.client import NamespacedClient
from conformance.backends.scope import Scope
from conformance.backends.storage.scripts import Scripts

_HANDED_OVER = "volume.kubernetes.io/storage-provisioner"
_HELD = "conformance.test/held"


class HeldHandover(Scripts):
    def __init__(self, scope: Scope, client: NamespacedClient, storage_class: str, hold: bool) -> None:
        super().__init__(hold)
        self._scope, self._client, self._class, self._holds_all = scope, client, storage_class, hold
        self.is_used = False
        if hold:
            self._deny()

    def hold(self, claim: str) -> None:
        self._deny()
        if not self.of(claim).held:
            self._mark(claim, "true")
            # A scheduler that had not yet heard of the mark would meet a conflict in PreBind.
            self._scope.recorder.wait_quiet(self._scope.timeouts.quiet_s, self._scope.timeout_s, bool)
        super().hold(claim)

    def release(self, claim: str, on: str | None = None) -> None:
        if self.of(claim).held:
            # This write also brings the controller back to the claim.
            self._mark(claim, "false")
        super().release(claim)

    def _mark(self, claim: str, is_held: str) -> None:
        self._client.patch(kinds.CLAIM, claim, {"metadata": {"annotations": {_HELD: is_held}}})

    def _deny(self) -> None:
        if self.is_used:
            return
        self.is_used, notes = True, "object.metadata.annotations"
        conditions = (
            f'has(object.spec.storageClassName) && object.spec.storageClassName == "{self._class}"',
            f'has({notes}) && "{_HANDED_OVER}" in {notes}',
            f'("{_HELD}" in {notes} ? {notes}["{_HELD}"] == "true" : {str(self._holds_all).lower()})',
        )
        name, namespace = self._scope.unique_name("hold"), self._scope.namespace
        self._client.create(
            kinds.WEBHOOK, manifests.denial(name, namespace, [kinds.CLAIM.plural], " && ".join(conditions))
        )
        probe = manifests.claim(name, self._class, "1Gi")
        probe["metadata"]["annotations"] = {_HANDED_OVER: "probe", _HELD: "true"}
        self._scope.wait_admission(kinds.CLAIM, probe, False, f"hold the claims of {self._class}")
