"""The control plane's programs, as a scenario restarts them and injects faults into their requests."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from http import HTTPStatus
from pathlib import Path

from conformance.api.kinds import Kind
from conformance.api.manifests import merged
from conformance.api.metrics import LIVE_HEAP, Samples
from conformance.api.profiles import Profile, ProfileKind
from conformance.backends.injector import Injection
from conformance.base import timeouts
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, program_of
from conformance.base.errors import CannotRun, SetupError
from conformance.base.gates import Gates, format_gates, gate_components, gates_of
from conformance.base.versions import Version
from conformance.history import format as entries
from conformance.providers.abilities import Ability
from conformance.providers.cluster import UNKNOWN, ComponentFacts
from conformance.providers.spec import Release
from conformance.relay.points import CHANGES, OF_WATCHES, REFUSALS, FaultName, Site, stable_name
from conformance.results.model import Restart
from conformance.world.context import Context

# A longer profile would outlast the time limit of a request.
_PROFILED_S = range(1, 21)


class InjectedFault:
    """The value of a block that injects a fault."""

    def __init__(self, context: Context, injection: Injection, aim: str) -> None:
        self._context, self._injection, self._aim = context, injection, aim

    def wait_fired(self) -> None:
        """Wait until the fault has fired. If it never does, the case is an error."""
        problem = f"The fault never fired: there was no {self._aim}"
        self._context.scope.wait_for(lambda: self._injection.told, problem)


FaultBlock = AbstractContextManager[InjectedFault]


class Component:
    """One program of the control plane.

    A method that returns a `FaultBlock` needs `Ability.INJECT_FAULT`. Its fault fires once in the block, and
    leaving the block waits for the fault and ends it. A write is named by its resource, such as
    "pods/binding", and optionally by its object and its verb.

    Only the scheduler and the controller manager take faults:

        with world.scheduler.losing_answer("pods/binding"):
            world.pod().wait_bound()
    """

    def __init__(self, context: Context, name: str) -> None:
        self._context, self._cluster = context, context.scope.cluster
        self.name = name
        self._is_untouched = True
        """True until the scenario starts or stops the component, or gives it a pod to place."""

    def __str__(self) -> str:
        return self.name

    @property
    def version(self) -> Version:
        """The version that the component reported when it last started."""
        started = dict(self._context.starts)
        facts = started.get(self.name) or self._cluster.facts.components[program_of(self.name)]
        if facts.version == UNKNOWN:
            raise CannotRun(f"Needs the version of {self}, which is unknown here.")
        return Version.parse(facts.version)

    @property
    def is_running(self) -> bool:
        return self._cluster.is_running(self.name)

    def metrics(self) -> str:
        """Return the component's /metrics page."""
        self._context.wait_undisturbed()
        return self._cluster.inspect().metrics(self.name)

    def count(self, metric: str, **labels: str) -> float:
        """Return the sum of the series of this metric that have these labels."""
        return Samples.read(self.metrics(), metric).total(**labels)

    def live_heap(self) -> int:
        """Make the program collect its garbage, and return the bytes that it still holds."""
        self._cluster.inspect().collect_garbage(self.name)
        return int(self.count(LIVE_HEAP))

    def profile(self, kind: str) -> Profile:
        """Return the program's profile of its live "heap", its "allocations" so far, or its "goroutines"."""
        if kind not in (names := [each.value for each in ProfileKind if each != ProfileKind.CPU]):
            raise SetupError(f"There is no profile {kind!r}. Name {', '.join(names)}, or call cpu_profile().")
        return self._cluster.inspect().profile(self.name, ProfileKind(kind))

    def cpu_profile(self, seconds: int) -> Future[Profile]:
        """Profile the program's CPU in the background for the next 1 to 20 seconds."""
        if seconds not in _PROFILED_S:
            raise SetupError(f"A CPU profile takes a whole number of seconds from 1 to 20, not {seconds!r}.")
        pool = self._context.scope.cleanup.enter_context(ThreadPoolExecutor(1, "profile"))
        return pool.submit(self._cluster.inspect().profile, self.name, ProfileKind.CPU, seconds)

    def takes(self, gate: str) -> bool:
        """Return whether the feature gate applies to this component."""
        return program_of(self.name) in gate_components(gate)

    def stop(self, *, gracefully: bool = False) -> None:
        """Kill the component. With `gracefully`, it first gets SIGTERM and 30 s to end, as a static pod does.

        This does not count as a crash. Once the API server or etcd has been stopped, each wait may take 60 s
        longer, since Kubernetes' informers back off for that long.
        """
        self._is_untouched = False
        with self._context.action(f"stop {self} gracefully" if gracefully else f"stop {self}"):
            self._context.wait_undisturbed()
            self._kill(gracefully)
        if program_of(self.name) in (API_SERVER, ETCD):
            self._context.scope.reconnect_s = timeouts.RECONNECT_S

    def start(
        self,
        *,
        gates: Gates | None = None,
        release: Release | Path | None = None,
        emulated_version: Version | str | None = None,
    ) -> None:
        """Start the component on the same address and data. The arguments also apply to later starts.

        `release` may be the path of a program. For `Release.PREVIOUS`, declare `Ability.CHANGE_RELEASE`, or
        `CHANGE_MINOR` if it must be an earlier minor. To end an emulation, emulate the program's own minor
        version. The case is an error if the component then reports another version or other gates.
        """
        for gate, on in (gates or {}).items():
            if not self.takes(gate):
                raise SetupError(
                    f"{gate} names another component than {self}. Set it when you start that one."
                )
            if not isinstance(on, bool):
                raise SetupError(f"{gate} is set to {on!r}. Write True or False, without quotes.")
        context, how = self._context, []
        if release:
            is_named = release in tuple(Release)
            context.change_launch(self.name, release=Release(str(release)) if is_named else Path(release))
            how.append(f"from the {release} release" if is_named else f"from {release}")
        if emulated_version:
            minor = Version.parse(str(emulated_version)).whole_minor()
            context.change_launch(self.name, emulated_version=minor)
            how.append(f"emulating {minor}")
        if own := gates_of(program_of(self.name), gates or {}):
            context.change_launch(self.name, gates={**context.launches[self.name].gates, **own})
            how.append(f"with {format_gates(own)}")
        self._is_untouched = False
        context.wait_undisturbed()
        if self.is_running:
            self.stop()
        with context.action(f"start {self} {', '.join(how)}".strip()):
            facts = self._cluster.start(self.name, context.launches[self.name])
            # Changes from before the restart must not be judged by the new gates.
            for kind in context.recorder.recorded_kinds if program_of(self.name) == API_SERVER else ():
                context.catch_up(kind)
            self._record_running(facts)
        if how:
            reported = {gate: facts.gates[gate] is True for gate in context.launches[self.name].gates}
            emulated = facts.emulated_version
            restart = Restart(
                component=self.name, version=facts.version, emulated_version=emulated, gates=reported
            )
            context.report.restarts.append(restart)

    def restart(
        self,
        *,
        gates: Gates | None = None,
        release: Release | Path | None = None,
        emulated_version: Version | str | None = None,
        gracefully: bool = False,
    ) -> None:
        self.stop(gracefully=gracefully)
        self.start(gates=gates, release=release, emulated_version=emulated_version)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.stop()
        yield
        self.start()

    def being_refused(
        self, resource: str, of: object = None, *, verb: str = "", status: int = 500
    ) -> FaultBlock:
        """Refuse the component's next such write with 500, with 429, or (if it is an update) with 409."""
        if status not in REFUSALS:
            raise SetupError(f"Status {status} cannot be injected. Write 500, 429 or 409.")
        return self._injecting(REFUSALS[HTTPStatus(status)], resource, of, verb)

    def losing_answer(self, resource: str, of: object = None, *, verb: str = "") -> FaultBlock:
        """Apply the component's next such write at once, but answer with a timeout when the block ends."""
        return self._injecting(FaultName.ANSWER_LOST, resource, of, verb)

    def writing_late(self, resource: str, of: object = None, *, verb: str = "") -> FaultBlock:
        """Keep the component's next such write from the API server until the block ends."""
        return self._injecting(FaultName.DELAYED, resource, of, verb)

    def killed_after(self, resource: str, of: object = None, *, verb: str = "") -> FaultBlock:
        """Apply the component's next such write, then kill it. It starts again when the block ends."""
        return self._injecting(FaultName.KILLED, resource, of, verb)

    def hearing_late(self, kind: Kind, of: object = None) -> FaultBlock:
        """Pause the component's watch from the next change to this kind or object until the block ends."""
        return self._injecting(FaultName.WATCH_HELD, kind.plural, of, "")

    def missing_changes(self, kind: Kind, of: object = None) -> FaultBlock:
        """Pause the watch like `hearing_late`, then end it with 410, so the component has to list again."""
        return self._injecting(FaultName.WATCH_EXPIRED, kind.plural, of, "")

    @contextmanager
    def _injecting(self, fault: FaultName, resource: str, of: object, verb: str) -> Iterator[InjectedFault]:
        context, scope = self._context, self._context.scope
        scope.require(Ability.INJECT_FAULT, declared_as="[Ability.INJECT_FAULT]")
        if not (injector := context.injectors.get(self.name)):
            raise SetupError("Faults can be injected only into world.scheduler and world.controller_manager.")
        name, is_watch = stable_name(str(of), scope.namespace) if of else None, fault in OF_WATCHES

        def aims_at(site: Site) -> bool:
            is_apt = site.verb in CHANGES if is_watch else fault in site.faults
            is_named = site.resource == resource and name in (None, site.name)
            return is_apt and is_named and verb in ("", site.verb)

        what = f"{resource} {of or ''}".strip()
        aim = f"change of {what} for {self}" if is_watch else f"write of {what} by {self}"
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

    def _kill(self, gracefully: bool = False) -> None:
        self._cluster.stop(self.name, gracefully)
        self._context.recorder.record(entries.COMPONENT, name=self.name, state=entries.STOPPED)

    def _restart_unasked(self, meanwhile: Callable[[], None]) -> None:
        """Restart the component for an injected fault, from the proxy's thread. The report shows no step."""
        self._kill()
        meanwhile()
        self._record_running(self._cluster.start(self.name, self._context.launches[self.name]))

    def _record_running(self, facts: ComponentFacts) -> None:
        """Record in the history that the component runs, with its gates, flags and configuration."""
        spec, program = self._cluster.spec, program_of(self.name)
        launch = self._context.launches[self.name]
        configuration = merged(spec.scheduler, launch.scheduler) if program == SCHEDULER else {}
        settings = {
            "gates": {**gates_of(program, spec.gates), **launch.gates},
            "flags": list(spec.controller_manager) if program == CONTROLLER_MANAGER else launch.flags,
            "extenders": len(configuration.pop("extenders", ())),
            "configuration": configuration,
        }
        fields = {"settings": {key: value for key, value in settings.items() if value}, **asdict(facts)}
        self._context.starts.append((self.name, facts))
        self._context.recorder.record(entries.COMPONENT, name=self.name, state=entries.RUNNING, **fields)
