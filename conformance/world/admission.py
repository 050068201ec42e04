"""Objects that act through the API server's admission."""

from collections.abc import Iterator
from contextlib import contextmanager

from conformance.api import kinds, manifests
from conformance.world.context import Context


class Admission:
    def __init__(self, context: Context) -> None:
        self._context, self._scope = context, context.scope
        self._priority_classes: dict[tuple[int, bool], str] = {}

    def priority_class(self, value: int, preempts: bool) -> str:
        if (value, preempts) not in self._priority_classes:
            name = self._priority_classes[value, preempts] = self._scope.unique_name("priority")
            self._context.client.create(kinds.PRIORITY_CLASS, manifests.priority_class(name, value, preempts))
            self._scope.wait_pods_admitted(name)
        return self._priority_classes[value, preempts]

    @contextmanager
    def denying(self, resource: str, name: str) -> Iterator[None]:
        denial = self._scope.unique_name("denial")
        # The denial covers this resource too, which a dry run can then ask about.
        probe = {"metadata": {"name": name}}
        manifest = manifests.denial(
            denial, self._scope.namespace, [resource, kinds.CONFIG_MAP.plural], f'request.name == "{name}"'
        )
        with self._context.action(f"deny writes to {resource} of {name}"):
            self._context.client.create(kinds.WEBHOOK, manifest)
            self._scope.wait_admission(kinds.CONFIG_MAP, probe, False, f"deny writes to {name}")
        yield
        with self._context.action(f"allow writes to {resource} of {name} again"):
            self._context.client.delete(kinds.WEBHOOK, denial)
            self._scope.wait_admission(kinds.CONFIG_MAP, probe, True, f"allow writes to {name} again")
