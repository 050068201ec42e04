"""The preflight step: starts both sides with the user's settings, and dry-runs the user's manifests."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from conformance.base.components import API_SERVER, CONTROLLER_MANAGER
from conformance.base.errors import SetupError, UsageError
from conformance.base.text import one_line
from conformance.base.versions import Version
from conformance.configuration.settings import Settings
from conformance.providers.abilities import Ability
from conformance.providers.options import ClusterOptions
from conformance.providers.plane import StartFailed
from conformance.providers.spec import ClusterSpec
from conformance.qualify.dry_run import DryRun, OutOfTime, is_prerequisite
from conformance.qualify.inputs import Inputs
from conformance.render.findings import item_of
from conformance.runner.commands import Commands
from conformance.runner.side import Side
from conformance.verdict.evidence import (
    Evidence,
    KubeletGroup,
    ManifestReplies,
    NotRun,
    PreflightResult,
    Reply,
    Section,
    Why,
)
from conformance.verdict.judging import verdict
from conformance.workloads.originals import Original

_MOST_SHOWN_AT_ONCE = 10
_PRIVILEGED = "allow-privileged"


class PreflightStep:
    def __init__(self, inputs: Inputs, old: Side, new: Side, commands: Commands) -> None:
        self._inputs, self._old, self._new, self._commands = inputs, old, new, commands
        self._is_of_gate = bool(inputs.options.gate)
        self._shown: set[str] = set()

    def run(self, evidence: Evidence) -> Iterator[Evidence]:
        """Yield the evidence so far after each part, and show at once whatever blocks."""
        self._commands.announce(f"Preflight: trying your settings and manifests on {self._new.name}")
        if not self._is_of_gate:
            evidence = replace(
                evidence, kubelets=list(kubelets_against(self._inputs.read.kubelets, self._new.version))
            )
        yield self._showing(evidence)
        try:
            if self._commands.left_s <= 0:
                raise OutOfTime
            if not evidence.refusal:
                try:
                    result = self._dry_run(has_settings=True)
                except StartFailed as failure:
                    yield (evidence := self._showing(replace(evidence, refusal=self._refusal(failure))))
            if evidence.refusal:
                result = (
                    self._dry_run(has_settings=False) if self._inputs.read.originals else PreflightResult()
                )
        except SetupError as error:
            why = NotRun(Why.NO_TIME) if isinstance(error, OutOfTime) else NotRun(Why.ERROR, str(error))
            yield replace(evidence, preflight=why, defects=why)
            return
        yield (evidence := self._showing(replace(evidence, preflight=result)))
        if not evidence.refusal:
            defects = self._inputs.listed_defects(evidence, self._old, self._new)
            yield self._showing(replace(evidence, defects=defects))

    def _refusal(self, failure: StartFailed) -> str:
        """Return the failure's message if the new side fails only with the user's settings. Else raise it."""
        if not self._new.provider.departures(self._new.spec):
            raise failure
        self._replies(self._old, (), has_settings=True)
        self._replies(self._new, (), has_settings=False)
        return str(failure)

    def _dry_run(self, has_settings: bool) -> PreflightResult:
        """Send every object to the new API server, and to the old one those that the new one objects to."""
        originals = self._inputs.read.originals
        with ThreadPoolExecutor(1) as beside:
            # With no objects, the old side is started only for its gates, so both sides start at once.
            early = None if originals else beside.submit(self._replies, self._old, (), has_settings)
            after = self._replies(self._new, originals, has_settings)
        doubted = {each: reply for each in originals if (reply := after[each]) != Reply()}
        again = [each for each in originals if doubted and (each in doubted or is_prerequisite(each))]
        try:
            before = early.result() if early else self._replies(self._old, again, has_settings)
        except StartFailed as failure:
            raise SetupError(f"On {self._old.name}, {failure}") from None
        defined = {each.defines for each in originals}
        answers = [
            ManifestReplies(
                each.full_name,
                each.file,
                each.api_version,
                each.kind,
                (each.group, each.kind) in defined,
                before[each],
                reply,
                each.is_patch,
            )
            for each, reply in doubted.items()
        ]
        return PreflightResult(len(originals), answers)

    def _replies(
        self, side: Side, originals: Sequence[Original], has_settings: bool
    ) -> dict[Original, Reply]:
        own = side.spec.options
        options = own if has_settings else ClusterOptions(timeout_scale=own.timeout_scale)
        if _PRIVILEGED not in options.configuration.flags(API_SERVER):
            # Every installer sets this. Any setting also brings the default admission plugins.
            flag = Settings(flags={(API_SERVER, _PRIVILEGED): "true"})
            options = replace(options, component_flags=(flag, *options.component_flags))
        # A gate may need an alpha or beta API, without which the scheduler never gets ready.
        needs = {Ability.SERVE_ALL_APIS} if self._is_of_gate else set()
        with side.provider.started(ClusterSpec(options, needs, run_gates=options.all_gates)) as cluster:
            if has_settings:
                side.provider.take_gates_from(cluster)
            if not originals:
                return {}
            cluster.stop(CONTROLLER_MANAGER)
            return DryRun(cluster.client, lambda: self._commands.left_s > 0).replies(originals)

    def _showing(self, evidence: Evidence) -> Evidence:
        so_far = verdict(evidence, self._inputs.workloads, self._inputs.accepted)
        for finding in so_far.findings[Section.BLOCKERS]:
            if finding.id not in self._shown:
                self._shown.add(finding.id)
                if len(self._shown) <= _MOST_SHOWN_AT_ONCE:
                    item = item_of(finding, Section.BLOCKERS, so_far)
                    self._commands.say("  " + one_line(f"{item.summary} {item.detail}"))
        return evidence


def kubelets_against(nodes_by_version: Mapping[str, list[str]], new: Version) -> Iterator[KubeletGroup]:
    for text, nodes in nodes_by_version.items():
        try:
            version = Version.parse(text)
        except UsageError:
            yield KubeletGroup(text, nodes, None)
        else:
            yield KubeletGroup(text, nodes, new.minor - version.minor if version.major == new.major else None)
