"""The user's own cluster, whose version and gates are what they are."""

from contextlib import closing

from conformance.api import kubeconfig
from conformance.base.children import Scratch
from conformance.base.errors import CannotRun, UsageError
from conformance.base.gates import Gates, format_gates, gate_components, gate_name, gates_of
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.source import OLDEST
from conformance.plugin.case import Case, spelled
from conformance.plugin.settings import Settings
from conformance.plugin.targets.base import Target
from conformance.providers.abilities import Ability
from conformance.providers.cluster import ClusterSpec
from conformance.providers.existing.cluster import ExistingOptions
from conformance.providers.existing.provider import ExistingProvider
from conformance.providers.existing.survey import Survey

_CONTROL = {Ability.HOLD_ONE_CLAIM, Ability.SCRIPT_PROVISIONER, Ability.PUBLISH_CAPACITY}


class ExistingTarget(Target):
    def __init__(self, settings: Settings, wanted: Version | None, say: Say) -> None:
        assert settings.kubeconfig and settings.context
        self._settings = settings
        with (
            Scratch() as scratch,
            closing(kubeconfig.connect(settings.kubeconfig, settings.context, scratch.path)) as client,
        ):
            self._survey = Survey.take(
                client, settings.node_selector, settings.storage_class, settings.is_disruptive
            )
        self._options = ExistingOptions(
            settings.kubeconfig, settings.context, settings.images, settings.is_disruptive, self._survey
        )
        self.programs, self.version, self._lacks = {}, self._survey.version, self._options.lacks
        if wanted and not wanted.covers(self.version):
            raise UsageError(
                f"Kubernetes {wanted} was asked for, but this cluster runs {self.version}. "
                "Leave out --kube-version."
            )
        if not self.version.at_least(OLDEST):
            raise UsageError(f"This cluster runs {self.version}; the suite needs {OLDEST} or later.")
        if conflict := self._conflict(settings.gates):
            raise UsageError(
                f"--feature-gates says what an existing cluster has, and changes nothing. {conflict}"
            )

    def provider(self, owner: str) -> ExistingProvider:
        return ExistingProvider(self._options, self._settings.start_timeout_s)

    def _spec(self, case: Case, own: Gates) -> ClusterSpec:
        if conflict := self._conflict(own):
            raise CannotRun(conflict)
        for gate in case.scenario.default_gates:
            self._check_untouched(gate)
        return ClusterSpec(controls_provisioner=bool(case.scenario.needs & _CONTROL))

    def _conflict(self, needed: Gates) -> str | None:
        """Where a gate cannot be read, the user's word is taken for it."""
        for component, facts in self._survey.components.items():
            is_readable = self._survey.is_readable(component)
            actual = facts.gates if is_readable else gates_of(component, self._settings.gates)
            for gate, on in gates_of(component, needed).items():
                wanted = format_gates({f"{component}:{gate}": on})
                if gate not in actual and not is_readable:
                    return f"Needs {wanted}, and that gate is unknown here. --feature-gates can vouch for it."
                if actual.get(gate) != on:
                    state = f"it {spelled(actual[gate])}" if gate in actual else "no such gate"
                    return f"Needs {wanted}, and this cluster has {state}."
        return None

    def _check_untouched(self, gate: str) -> None:
        for component in gate_components(gate):
            flagged = self._survey.flagged.get(component)
            if flagged is None or flagged & {gate_name(gate), "AllAlpha", "AllBeta"}:
                state = (
                    "it is unknown whether this cluster sets it"
                    if flagged is None
                    else "this cluster sets it"
                )
                raise CannotRun(f"Needs {gate_name(gate)} at its default, and {state}.")
