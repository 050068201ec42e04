"""Implements --baseline, which reuses an earlier run's results for the --from release."""

from dataclasses import replace
from pathlib import Path

from conformance.base.components import ETCD
from conformance.base.errors import UsageError
from conformance.binaries.cache import Say
from conformance.plugin.config import RunConfig
from conformance.qualify.folder import NEW, OLD
from conformance.results.model import Outcome, Report
from conformance.results.reading import read_report, report_file
from conformance.runner import driver
from conformance.runner.side import Side
from conformance.verdict.evidence import HOP


def _stored_reports(folder: Path | None, say: Say) -> list[Report]:
    """Return the reports in the folder. An empty folder is no error, since a CI cache starts empty."""
    reports = []
    hops = sorted(folder.glob(f"{HOP}[0-9]/")) if folder else []
    for place in (
        (folder, *(each / side for each in (folder, *hops) for side in (OLD, NEW))) if folder else ()
    ):
        try:
            reports += [read_report(place)] if report_file(place).is_file() else []
        except UsageError as error:
            say(f"The baseline is not used: {error}")
    if folder and not reports:
        say(f"There is no run in {folder} yet.")
    return reports


def reusable(folder: Path | None, old: Side, config: RunConfig, say: Say) -> Report | None:
    """Return an earlier run of the selected cases with the same programs and options as --from, if any."""
    if not (reports := _stored_reports(folder, say)):
        return None
    cases, blank = driver.collect(
        (), replace(old.config, named_profiles=("core",), only=config.only, repeat=config.repeat)
    )
    if old.source:
        blank.options["--source"] = old.source
    wanted = {(case.id, case.scenario.meaning) for case in cases}
    why, etcd = f"it has not run {old.version}", old.programs[ETCD].version.whole_minor()
    for report in (each for each in reports if each.versions == [str(old.version)]):
        own = [case for case in report.scenarios if (case.id, case.meaning) in wanted]
        if flags := [flag for flag in blank.options if report.options.get(flag) != blank.options[flag]]:
            why = f"it had another {flags[0]}"
        elif not all(each.startswith(f"{etcd}.") for each in report.etcd_versions):
            why = f"it had etcd {report.etcd_versions[0]}"
        elif len(own) < len(wanted) or any(case.outcome == Outcome.ERROR for case in own):
            why = "it has not judged all of these cases"
        else:
            return replace(report, scenarios=[replace(case, bundle=None) for case in own], shard=None)
    say(f"The baseline is not used: {why}.")
    return None
