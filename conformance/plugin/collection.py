"""Turns collected tests into cases: parametrizes, selects, and orders them by the cluster that they need."""

import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from conformance.base.data import SCENARIOS
from conformance.base.errors import CannotRun, SetupError, UsageError
from conformance.base.versions import Version
from conformance.plugin.case import FLIPPED, UNKNOWN_VERSION, Case, select, spelled
from conformance.plugin.listed import ListedDefects
from conformance.plugin.settings import Settings, usage_errors_for_pytest
from conformance.plugin.shards import fingerprint
from conformance.plugin.targets import Target, target_of
from conformance.providers.cluster import ClusterSpec
from conformance.report.defects import UNREPORTED, Defect
from conformance.report.model import UNFINISHED, CaseResult, Report, ShardOf
from conformance.world.scenario import Scenario

_VERSION_PARAMETER = "kube_version"
_SIDE_PARAMETER = "flip_gate"
_ROW_PARAMETER = "row"
_RUN_PARAMETER = "repeat_run"


@dataclass(frozen=True)
class Plan:
    """Either a cluster to run a case on, or why there is none."""

    result: CaseResult
    run_on: tuple[Target, ClusterSpec] | CannotRun | SetupError
    defects: tuple[Defect, ...] = ()
    """Those that are listed for this case on this release."""

    @property
    def order(self) -> tuple[str, ...]:
        if not isinstance(self.run_on, tuple):
            return ()
        target, spec = self.run_on
        return target.order(spec)


class Collection:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._targets: dict[Version | None, Target | SetupError] = {}
        self._defects = ListedDefects(settings)
        self.remarks: list[str] = []
        self.found: list[Case] = []
        """Selected or not."""
        self._selected: list[Case] = []
        """In any shard."""
        self.cases: dict[str, Case] = {}
        self.plans: dict[str, Plan] = {}
        """Both by pytest's node id."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if not (declared := _declaration(metafunc.definition)):
            return
        axes: dict[str, tuple[object, ...]] = dict.fromkeys(declared.vary, (True, False))
        if len(self._settings.versions) > 1:
            axes[_VERSION_PARAMETER] = self._settings.versions
        if declared.rows:
            axes[_ROW_PARAMETER] = tuple(self._settings.rows.applied_to(declared.rows))
        flip_gate = self._settings.flip_gate
        if declared.flips:
            axes[FLIPPED] = (flip_gate or declared.flips,)
        elif flip_gate and not declared.sets(flip_gate):
            axes[_SIDE_PARAMETER] = (False, True)
        if self._settings.repeat > 1:
            axes[_RUN_PARAMETER] = tuple(range(1, self._settings.repeat + 1))
        for name, values in axes.items():
            # A scenario takes the parameter only if it needs to know.
            if name not in metafunc.fixturenames:
                metafunc.fixturenames.append(name)
            metafunc.parametrize(name, values, ids=[f"{name}={spelled(value)}" for value in values])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        found = {item: case for item in items if (case := self._case_of(item))}
        self.found = list(found.values())
        if not found:
            return
        with usage_errors_for_pytest():
            _refuse_duplicates(self.found)
            is_whole_suite = SCENARIOS in (Path(each).resolve() for each in config.args)
            self.remarks = self._defects.remarks(self.found, is_whole_suite)
            chosen = dict(zip(found, select(self.found, self._settings), strict=True))
            selected = [item for item in found if chosen[item]]
            self._selected = [found[item] for item in selected]
            if shard := self._settings.shard:
                chosen |= zip(selected, shard.takes(self._selected), strict=True)
            config.hook.pytest_deselected(items=[item for item in found if not chosen[item]])
            items[:] = [item for item in items if chosen.get(item, True)]
            self.cases = {item.nodeid: case for item, case in found.items() if chosen[item]}
            if config.option.collectonly:
                return
            self.plans = {nodeid: self._plan(case) for nodeid, case in self.cases.items()}
        items.sort(key=lambda item: self.plans[item.nodeid].order if item in found else ())
        items.sort(key=lambda item: not (item in found and found[item].scenario.slow))
        items.sort(key=lambda item: item in found and found[item].scenario.runs_alone)

    def blank_report(self) -> Report:
        """What is known of the run as a whole once it is planned."""
        report = Report(fail_on=sorted(self._settings.fail_on))
        if shard := self._settings.shard:
            report.shard = ShardOf(
                index=shard.index,
                count=shard.count,
                cases=len({(case.id, case.wanted) for case in self._selected}),
                selection=fingerprint(self._selected, self._settings),
                versions=sorted(map(self._version_name, self._settings.versions)),
            )
        return report

    def _version_name(self, wanted: Version | None) -> str:
        target = self._target(wanted) if self.plans else None
        return str(target.version if isinstance(target, Target) else wanted or UNKNOWN_VERSION)

    def _case_of(self, item: pytest.Item) -> Case | None:
        if not (declared := _declaration(item)):
            return None
        parameters = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        wanted = parameters.pop(_VERSION_PARAMETER, self._settings.versions[0])
        if declared.rows:
            parameters["pods"] = parameters.pop(_ROW_PARAMETER).pods
        side = {}
        if self._settings.flip_gate and _SIDE_PARAMETER in parameters:
            side[self._settings.flip_gate] = parameters.pop(_SIDE_PARAMETER)
        run = parameters.pop(_RUN_PARAMETER, 1)
        return Case(declared, parameters, wanted, item.path, side, run)

    def _plan(self, case: Case) -> Plan:
        target = self._target(case.wanted)
        if isinstance(target, SetupError):
            version = str(case.wanted or UNKNOWN_VERSION)
            return Plan(case.unfinished(self._settings, version, UNFINISHED), target)
        run_on: tuple[Target, ClusterSpec] | CannotRun | SetupError
        try:
            run_on = (target, target.spec_for(case))
        except (CannotRun, SetupError) as obstacle:
            run_on = obstacle
        result = case.unfinished(self._settings, str(target.version), UNFINISHED, target.upgrade_from)
        listed = self._defects.of(case)
        links = (defect.upstream for defect in listed if defect.upstream != UNREPORTED)
        result.upstream = list(dict.fromkeys([*result.upstream, *links]))
        autoscaler = target.guests.autoscaler.version if target.guests.autoscaler else None
        due = tuple(
            each for each in listed if each.affects(autoscaler if each.of_autoscaler else target.version)
        )
        result.intermittent = any(defect.intermittent for defect in due)
        return Plan(result, run_on, due)

    def _target(self, wanted: Version | None) -> Target | SetupError:
        if wanted not in self._targets:
            try:
                self._targets[wanted] = target_of(self._settings, wanted, _tell)
            except SetupError as error:
                self._targets[wanted] = error
        return self._targets[wanted]


def _declaration(item: pytest.Item) -> Scenario | None:
    marker = item.get_closest_marker("scenario")
    # Other plugins, such as pytest-bdd, use this marker name too.
    return marker.args[0] if marker and marker.args and isinstance(marker.args[0], Scenario) else None


def _refuse_duplicates(cases: list[Case]) -> None:
    seen: dict[tuple[str, Version | None, int], Case] = {}
    for case in cases:
        first = seen.setdefault((case.id, case.wanted, case.run), case)
        if first is not case:
            places = " and ".join(dict.fromkeys((str(first.file), str(case.file))))
            raise UsageError(f"Scenario id {case.id} is used twice, in {places}. Rename one.")


def _tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
