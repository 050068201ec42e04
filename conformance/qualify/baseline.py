"""Reuses earlier results for the --from release: those in --baseline, and those that the cache has kept.

A result fits if it was made with the same programs and options. A baseline must also have the same minor of
etcd, and a cached result the same files of the suite. The cases that have no such result run, and the new
side always runs.
"""

import hashlib
import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from conformance.base.components import ETCD
from conformance.base.data import CLUSTERS, SCENARIOS
from conformance.base.errors import UsageError
from conformance.base.text import printable_data
from conformance.binaries.cache import Say, cache_home
from conformance.output.folder import RUN, write_files
from conformance.plugin.case import Case
from conformance.plugin.recorded_options import recorded_options
from conformance.qualify.folder import NEW, OLD
from conformance.results.model import RED, Outcome, Report
from conformance.results.reading import read_report, report_file
from conformance.runner.side import Side
from conformance.verdict.evidence import HOP

_MOST_KEPT = 20


class EarlierResults:
    """The results that one side has already had with the same programs and options."""

    def __init__(self, side: Side, cases: Collection[Case], repeat: int) -> None:
        self._side, self._meanings = side, {(case.id, case.scenario.meaning) for case in cases}
        self._options = recorded_options(replace(side.config, repeat=repeat), cases)
        if side.source:
            self._options["--source"] = side.source
        programs = {name: (str(each.version), each.source) for name, each in side.programs.items()}
        key = hashlib.sha256(repr([self._options, programs, _suite_digest()]).encode()).hexdigest()[:32]
        # A script may start another program each time, and only the script's own content is in the key.
        has_scripts = side.config.cluster.scheduler_command or any(
            _is_script(each.path) for each in side.programs.values()
        )
        self._folder = None if has_scripts else cache_home() / "results" / key

    def in_baseline(self, folder: Path | None, say: Say) -> Report | None:
        """Return the judged cases of the fullest run in `folder` that fits. Say why if none does."""
        reports, fitting = list(_stored_reports(folder, say)), []
        version, etcd = self._side.version, self._side.programs[ETCD].version.whole_minor()
        why = f"it has not run {version}"
        for report in (each for each in reports if each.versions == [str(version)]):
            judged = self._without(report, {Outcome.ERROR})
            if flags := [flag for flag in self._options if report.options.get(flag) != self._options[flag]]:
                why = f"it had another {flags[0]}"
            elif not all(each.startswith(f"{etcd}.") for each in report.etcd_versions):
                why = f"it had etcd {report.etcd_versions[0]}"
            elif not judged.scenarios:
                why = "it has judged none of these cases"
            else:
                fitting.append(judged)
        if folder and not fitting:
            # An empty folder is no error, since a CI cache starts empty.
            say(f"The baseline is not used: {why}." if reports else f"There is no run in {folder} yet.")
        return max(fitting, key=lambda each: len(each.scenarios), default=None)

    def in_cache(self) -> Report | None:
        if self._folder:
            # A file that is missing or damaged only means that the cases run again.
            with suppress(UsageError):
                return read_report(self._folder)
        return None

    def keep(self, report: Report) -> None:
        """Add the report's cases to the cache. A failure is not kept: it could hide one on a new side."""
        if not self._folder or not (kept := self._without(report, RED)).scenarios:
            return
        content = json.dumps(printable_data(joined(self.in_cache(), kept).to_json()))
        # A cache that is full or read-only costs the next qualification time, and nothing else.
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            write_files(self._folder, {RUN.index: content})
            files = sorted(self._folder.parent.glob(f"*/{RUN.index}"), key=lambda each: each.stat().st_mtime)
            for file in files[:-_MOST_KEPT]:
                file.unlink()
                file.parent.rmdir()

    def _without(self, report: Report, outcomes: Collection[Outcome]) -> Report:
        own = (case for case in report.scenarios if (case.id, case.meaning) in self._meanings)
        cases = [replace(case, bundle=None) for case in own if case.outcome not in outcomes]
        return replace(report, scenarios=cases, shard=None)


def joined(earlier: Report | None, later: Report) -> Report:
    """Return a report with the cases of both. Of a case that both have, the later result counts."""
    if not earlier:
        return later
    cases = {case.id: case for case in (*earlier.scenarios, *later.scenarios)}
    clusters = {each["id"]: each for each in (*earlier.clusters, *later.clusters)}
    return replace(later, scenarios=list(cases.values()), clusters=list(clusters.values()))


def _stored_reports(folder: Path | None, say: Say) -> Iterator[Report]:
    if not folder:
        return
    hops = sorted(folder.glob(f"{HOP}[0-9]/"))
    for place in (folder, *(each / side for each in (folder, *hops) for side in (OLD, NEW))):
        try:
            if report_file(place).is_file():
                yield read_report(place)
        except UsageError as error:
            say(f"The baseline is not used: {error}")


def _is_script(program: Path) -> bool:
    with program.open("rb") as file:
        return file.read(2) == b"#!"


@cache
def _suite_digest() -> str:
    """Return a digest of the suite's code and data. Its version number does not change with each commit."""
    digest = hashlib.sha256()
    for folder in (Path(__file__).parents[1], SCENARIOS, CLUSTERS):
        for file in sorted((*folder.rglob("*.py"), *folder.rglob("*.yaml"))):
            digest.update(file.read_bytes())
    return digest.hexdigest()
