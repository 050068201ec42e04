"""Turns collected tests into cases: parametrizes, selects, and orders them by the cluster that they need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from conformance.base.data import SCENARIOS
from conformance.base.errors import CannotRun, SetupError
from conformance.base.versions import Version
from conformance.plugin.case import FLIPPED, UNKNOWN_VERSION, Case, spelled
from conformance.plugin.completeness import Completeness
from conformance.plugin.config import RunConfig
from conformance.plugin.declaration import declaration_of
from conformance.plugin.judging import usage_errors_for_pytest
from conformance.plugin.listed import ListedDefects
from conformance.plugin.recorded_options import recorded_options
from conformance.plugin.selection import check_gates_exist, in_shard, refuse_duplicates, select
from conformance.providers.abilities import Ability
from conformance.providers.provider import Provider, provider_for
from conformance.providers.spec import ClusterSpec
from conformance.render.output import warn
from conformance.results.defects import UNREPORTED, Defect
from conformance.results.model import CaseResult, ProgramOrigin, Report, ShardOf

_VERSION_PARAMETER = "kube_version"
_ROW_PARAMETER = "row"
_SIDE_PARAMETER = "flip_gate"
_RUN_PARAMETER = "repeat_run"
_POINT_PARAMETER = "disturbed_at"


@dataclass(frozen=True)
class Plan:
    """A case with the cluster that it will run on, or with the reason why it cannot run."""

    case: Case
    result: CaseResult
    run_on: tuple[Provider, ClusterSpec] | CannotRun | SetupError
    defects: tuple[Defect, ...] = ()
    """The defects that are listed for this case on this release."""
    departures: Sequence[str] = ()
    """The gates and options that the user changed from their defaults. They may hide one of `defects`."""


class Collection:
    def __init__(self, run_config: RunConfig, completeness: Completeness) -> None:
        self._completeness = completeness
        self._run_config = run_config
        self._providers: dict[Version | None, Provider | SetupError] = {}
        self._defects = ListedDefects(run_config)
        self.remarks: list[str] = []
        self.found: list[Case] = []
        """Every collected case, selected or not."""
        self._selected: list[Case] = []
        """The selected cases of all shards."""
        self.cases: dict[str, Case] = {}
        self.plans: dict[str, Plan] = {}
        """The keys of `cases` and `plans` are pytest's node ids."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if not (declared := declaration_of(metafunc.definition)):
            return
        axes: dict[str, tuple[object, ...]] = dict.fromkeys(declared.vary, (True, False))
        if len(self._run_config.cluster.versions) > 1:
            axes[_VERSION_PARAMETER] = self._run_config.cluster.versions
        if declared.rows:
            axes[_ROW_PARAMETER] = tuple(self._run_config.rows.applied_to(declared.rows))
        # --flip-gate runs a case with the gate off and on, except if the scenario flips or sets the gate.
        gate = self._run_config.cluster.flip_gate
        if declared.flips:
            axes[FLIPPED] = (gate or declared.flips,)
        elif gate and not declared.sets(gate):
            axes[_SIDE_PARAMETER] = (False, True)
        if self._run_config.repeat > 1:
            axes[_RUN_PARAMETER] = tuple(range(1, self._run_config.repeat + 1))
        if points := self._run_config.points.get(declared.id if self._run_config.round else ""):
            axes[_POINT_PARAMETER] = tuple(points) if self._run_config.round else (None, *points)
        for name, values in axes.items():
            # A scenario need not declare the parameter as an argument.
            if name not in metafunc.fixturenames:
                metafunc.fixturenames.append(name)
            metafunc.parametrize(name, values, ids=[f"{name}={spelled(value)}" for value in values])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        with usage_errors_for_pytest():
            self._completeness.check(config)
        self._completeness.restore(items)
        found = {item: case for item in items if (case := self._case_of(item))}
        self.found = list(found.values())
        if not found:
            return
        with usage_errors_for_pytest():
            refuse_duplicates(self.found)
            is_whole_suite = SCENARIOS in (Path(each).resolve() for each in config.args)
            self.remarks = self._defects.remarks(self.found, is_whole_suite)
            chosen = select(found, self._run_config)
            self._selected = list(chosen.values())
            if self._run_config.shard and not self._run_config.round:
                chosen = in_shard(chosen, self._run_config.shard)
            config.hook.pytest_deselected(items=[item for item in found if item not in chosen])
            items[:] = [item for item in items if item in chosen or item not in found]
            self.cases = {item.nodeid: case for item, case in chosen.items()}
            if config.option.collectonly:
                return
            providers = map(self._provider, self._run_config.cluster.versions)
            check_gates_exist(self.cases.values(), [each for each in providers if isinstance(each, Provider)])
            self.plans = {nodeid: self._plan(case) for nodeid, case in self.cases.items()}
        items.sort(key=lambda item: _order(self.plans.get(item.nodeid)))

    def blank_report(self) -> Report:
        """Return a Report that has the run's options and shard, but no cases yet."""
        report = Report(fail_on=sorted(self._run_config.fail_on), plugins=list(self._run_config.plugins))
        report.options = recorded_options(self._run_config, self.cases.values())
        providers = [each for each in self._providers.values() if isinstance(each, Provider)]
        for provider in providers:
            report.sources |= provider.sources
            report.programs += [
                ProgramOrigin(
                    name=each.name,
                    version=str(each.version),
                    source=each.source,
                    folder="" if each.source else str(each.path.parent),
                )
                for each in provider.partly_own
            ]
            if provider.release_name != str(provider.version):
                report.mixed_programs = provider.release_name
        if used := {report.sources.get(str(each.version), "") for each in providers} - {""}:
            report.options["--source"] = ",".join(sorted(used))
        if shard := self._run_config.shard:
            report.shard = ShardOf(
                index=shard.index,
                count=shard.count,
                cases=len({(case.id, case.wanted) for case in self._selected}),
                selection=self._run_config.fingerprint({case.id for case in self._selected}),
                versions=sorted(map(self._version_name, self._run_config.cluster.versions)),
            )
        return report

    def _version_name(self, wanted: Version | None) -> str:
        provider = self._provider(wanted) if self.plans else None
        return str(provider.version if isinstance(provider, Provider) else wanted or UNKNOWN_VERSION)

    def _case_of(self, item: pytest.Item) -> Case | None:
        if not (declared := declaration_of(item)):
            return None
        parameters = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        wanted = parameters.pop(_VERSION_PARAMETER, self._run_config.cluster.versions[0])
        if declared.rows:
            parameters["pods"] = parameters.pop(_ROW_PARAMETER).pods
        gate = self._run_config.cluster.flip_gate
        side = {gate: parameters.pop(_SIDE_PARAMETER)} if gate and _SIDE_PARAMETER in parameters else {}
        run = parameters.pop(_RUN_PARAMETER, 1)
        point = parameters.pop(_POINT_PARAMETER, None)
        return Case(declared, parameters, wanted, item.path, side, run, point)

    def _plan(self, case: Case) -> Plan:
        provider = self._provider(case.wanted)
        if isinstance(provider, SetupError):
            return Plan(case, case.unfinished(self._run_config, case.wanted), provider)
        run_on: tuple[Provider, ClusterSpec] | CannotRun | SetupError
        try:
            spec = case.cluster_spec(self._run_config.cluster, provider.version)
            if case.point or (self._run_config.disturbs and case.can_be_disturbed):
                spec = replace(spec, needs={*spec.needs, Ability.INJECT_FAULT})
            run_on = (provider, provider.admit(spec))
        except (CannotRun, SetupError) as obstacle:
            run_on = obstacle
        # The rerun command has to name the releases that complete --bin-dir and that this run upgrades from.
        options = replace(self._run_config.cluster, versions=(provider.pinned_version,))
        pinned = replace(options, upgrade_from=provider.upgrade_from or options.upgrade_from)
        result = case.unfinished(replace(self._run_config, cluster=pinned), provider.version)
        listed = self._defects.of(case)
        links = (defect.upstream for defect in listed if defect.upstream != UNREPORTED)
        result.upstream = list(dict.fromkeys([*result.upstream, *links]))
        due = tuple(each for each in listed if each.affects(release_of(each, provider)))
        result.intermittent = not case.point and any(defect.intermittent for defect in due)
        departures = provider.departures(run_on[1]) if isinstance(run_on, tuple) else ()
        return Plan(case, result, run_on, due, departures)

    def _provider(self, wanted: Version | None) -> Provider | SetupError:
        if wanted not in self._providers:
            try:
                self._providers[wanted] = provider_for(self._run_config.cluster, wanted, warn)
            except SetupError as error:
                self._providers[wanted] = error
        return self._providers[wanted]


def _order(plan: Plan | None) -> tuple[bool, bool, bool, tuple[str, ...]]:
    """Return a sort key: slow cases first, those that run alone last, and equal clusters together.

    Cases on real nodes come before all that, since a cluster cannot get its workers back.
    """
    if not plan:
        return False, True, True, ()
    scenario = plan.case.scenario
    if not isinstance(plan.run_on, tuple):
        return scenario.runs_alone, True, not scenario.slow, ()
    provider, spec = plan.run_on
    return scenario.runs_alone, not spec.has_real_nodes, not scenario.slow, provider.order(spec)


def release_of(defect: Defect, provider: Provider) -> Version | None:
    """Return the release of the program that has the defect."""
    autoscaler = provider.tools.autoscaler
    return (autoscaler.version if autoscaler else None) if defect.of_autoscaler else provider.version
