"""The faults that a scenario can inject between a component and the API server."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from http import HTTPStatus

from conformance.api.kinds import Kind
from conformance.backends.injector import Injection
from conformance.base.errors import SetupError
from conformance.providers.abilities import Ability
from conformance.relay.points import CHANGES, OF_WATCHES, REFUSALS, FaultName, Site, stable_name
from conformance.world.context import Context


class InjectedFault:
    def __init__(self, context: Context, injection: Injection, aim: str) -> None:
        self._context, self._injection, self._aim = context, injection, aim

    def wait_fired(self) -> None:
        problem = f"The fault never fired: there was no {self._aim}"
        self._context.scope.wait_for(lambda: self._injection.told, problem)


FaultBlock = AbstractContextManager[InjectedFault]


class Faults:
    """Each method returns a block in which the fault fires once. Leaving the block waits for it and ends it.

    A write is named by its resource, such as "pods/binding", and optionally by its object and its verb.
    Declare `Ability.INJECT_FAULT`.
    """

    name: str
    _context: Context

    def being_refused(
        self, resource: str, of: object = None, *, verb: str = "", status: int = 500
    ) -> FaultBlock:
        """The write is refused with 500, with 429, or (if it is an update) with 409."""
        if status not in REFUSALS:
            raise SetupError(f"The relay does not refuse with {status}. Write 500, 429 or 409.")
        return self._injecting(REFUSALS[HTTPStatus(status)], resource, of, verb)

    def losing_answer(self, resource: str, of: object = None, *, verb: str = "") -> FaultBlock:
        """The write is applied at once, and answered with a time-out when the block ends."""
        return self._injecting(FaultName.ANSWER_LOST, resource, of, verb)

    def writing_late(self, resource: str, of: object = None, *, verb: str = "") -> FaultBlock:
        """The write reaches the API server when the block ends."""
        return self._injecting(FaultName.DELAYED, resource, of, verb)

    def killed_after(self, resource: str, of: object = None, *, verb: str = "") -> FaultBlock:
        """The write is applied and the program killed. It starts again when the block ends."""
        return self._injecting(FaultName.KILLED, resource, of, verb)

    def hearing_late(self, kind: Kind, of: object = None) -> FaultBlock:
        """The watch is paused from the next change of this kind or object until the block ends."""
        return self._injecting(FaultName.WATCH_HELD, kind.plural, of, "")

    def missing_changes(self, kind: Kind, of: object = None) -> FaultBlock:
        """The watch is paused likewise and then ends with 410, so the program sees only the end state."""
        return self._injecting(FaultName.WATCH_EXPIRED, kind.plural, of, "")

    @contextmanager
    def _injecting(self, fault: FaultName, resource: str, of: object, verb: str) -> Iterator[InjectedFault]:
        context, scope = self._context, self._context.scope
        scope.require(Ability.INJECT_FAULT, declared_as="[Ability.INJECT_FAULT]")
        if not (injector := context.injectors.get(self.name)):
            raise SetupError("Faults can be injected only into world.scheduler and world.controller_manager.")
        name = stable_name(str(of), scope.namespace) if of else None

        def aims_at(site: Site) -> bool:
            is_apt = site.verb in CHANGES if fault in OF_WATCHES else fault in site.faults
            return (
                is_apt and site.resource == resource and name in (None, site.name) and verb in ("", site.verb)
            )

        what = f"{resource} {of or ''}".strip()
        aim = (
            f"change of {what} for {self.name}" if fault in OF_WATCHES else f"write of {what} by {self.name}"
        )
        injected = InjectedFault(context, injection := Injection(fault, aims_at), aim)
        with context.action(f"inject {fault} at the next {aim}"):
            injector.injections.append(injection)
        try:
            yield injected
            injected.wait_fired()
        finally:
            injector.release(injection)
            injector.injections.remove(injection)
            context.recorder.wait(lambda: not injection.is_active, scope.timeouts.start_s)
        if injection.is_active:
            context.recorder.raise_if_aborted()
            raise SetupError(f"{self.name} has not recovered from the fault. {injection.told}")
        context.recorder.action("scenario", f"end the fault {fault}")
