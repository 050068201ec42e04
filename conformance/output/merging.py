"""Merges shards, and runs on several versions, into one results folder."""

import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from conformance.base.errors import SetupError, UsageError
from conformance.base.text import count_of
from conformance.output.bundle import LIST, MARKER, bundle_name, list_as_own
from conformance.output.combining import without_false_fixes
from conformance.output.folder import ALLURE_RESULTS
from conformance.output.reports import begin_run, write_report
from conformance.render.reasons import UNFINISHED
from conformance.results.model import CaseResult, Disturbed, Report
from conformance.results.reading import read_report, report_file

_SAME_PER_VERSION = (
    *("--bin-dir", "--csi-bin-dir", "--upgrade-from", "--drain-command", "--autoscaler", "--csi-driver"),
    *("--stock", "--cluster-config", "--scheduler-config", "--component-flag"),
    *("--scheduler-name", "--scheduler-command"),
)
"""The options that must be equal in runs of one version, since a report shows one build of each version."""


class _Part(NamedTuple):
    folder: Path
    report: Report


def check_parts_are_kept(places: Sequence[Path], out: Path) -> None:
    """Refuse an --out where writing would delete one of the folders that are to be merged."""
    for folder in (report_file(place).parent for place in places if os.path.exists(place)):  # noqa: PTH110
        is_bundle_in_out = folder.resolve().is_relative_to(out.resolve()) and (folder / MARKER).exists()
        if is_bundle_in_out or folder.resolve() == out.resolve():
            raise UsageError(
                f"--out {out} would replace {folder}, which is to be merged. Give another --out."
            )


def merge(places: Sequence[Path], out: Path, fail_on: Collection[str]) -> Report:
    """Write the runs in `places` to `out` as one run. If they conflict or lack a shard, write nothing."""
    parts = [_Part(report_file(place).parent, read_report(place)) for place in places]
    if problems := [*_differing_options(parts)] or [*_shard_problems(parts)] or [*_doubled_cases(parts)][:1]:
        raise UsageError("\n".join(problems))
    parts.sort(
        key=lambda part: (part.report.versions, part.report.shard["index"] if part.report.shard else 0)
    )
    reports = [part.report for part in parts]
    merged = Report(fail_on=sorted({*fail_on, *(each for report in reports for each in report.fail_on)}))
    merged.mixed_programs = "; ".join(sorted({report.mixed_programs for report in reports} - {""}))
    merged.sources = {release: source for report in reports for release, source in report.sources.items()}
    if all(report.plugins for report in reports):
        merged.plugins = list(dict.fromkeys(name for report in reports for name in report.plugins))
    for report in reports:
        merged.programs += [each for each in report.programs if each not in merged.programs]
    for flag, value in (option for report in reports for option in report.options.items()):
        if all(other.options.get(flag, value) == value for other in reports):
            merged.options[flag] = value
    if counts := [report.disturbance for report in reports if report.disturbance]:
        merged.disturbance = Disturbed(
            points=sum(each["points"] for each in counts),
            tried=sum(each["tried"] for each in counts),
            fired=sum(each["fired"] for each in counts),
        )
    in_matrix = len({version for report in reports for version in report.versions}) > 1
    copies: dict[str, Path] = {}
    for number, part in enumerate(parts, 1):
        # Each run numbers its own clusters.
        merged.clusters += [{**each, "id": f"{each['id']}-part-{number}"} for each in part.report.clusters]
        for case in part.report.scenarios:
            bundle = None
            if source := _bundle_of(part, case):
                copies[bundle := bundle_name(case, in_matrix)] = source
            cluster = case.cluster and f"{case.cluster}-part-{number}"
            merged.scenarios.append(replace(case, cluster=cluster, bundle=bundle, kubectl=None))
    merged.scenarios = without_false_fixes(merged.scenarios)
    _write(out, merged, copies, [part.folder / ALLURE_RESULTS for part in parts])
    return merged


def _shard_problems(parts: Sequence[_Part]) -> Iterator[str]:
    """Describe missing and doubled shards. Each version may have been sharded separately."""
    runs: dict[tuple[str, int, str, int], list[tuple[int, _Part]]] = defaultdict(list)
    for part in parts:
        if shard := part.report.shard:
            run = ", ".join(shard["versions"]), shard["count"], shard["selection"], shard["cases"]
            runs[run].append((shard["index"], part))
    firsts = {run: members[0][1].folder for run, members in runs.items()}
    for run, members in runs.items():
        versions, count, _, cases = run
        holders = defaultdict(list)
        for index, part in members:
            holders[index].append(str(part.folder))
        of = f"of Kubernetes {versions}"
        for index, folders in holders.items():
            if len(folders) > 1:
                yield f"Shard {index}/{count} {of} is given twice: {' and '.join(folders)}. Leave one out."
        found = sum(len(part.report.undisturbed) for _, part in members)
        if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in holders]:
            hint = "Run it with the same options, and name its folder too."
            if others := [firsts[other] for other in runs if other[0] == versions and other != run]:
                hint = f"{others[0]} has other options, scenarios or shard count. Run all shards alike."
            yield f"Shard {', '.join(missing[:10])} {of} is missing, to go with {firsts[run]}. {hint}"
        elif len(members) == count and found != cases:
            yield f"The shards {of} hold {count_of(found)}, not {cases}. Run them all with the same options."


def _doubled_cases(parts: Sequence[_Part]) -> Iterator[str]:
    seen: dict[tuple[str, str], _Part] = {}
    for part in parts:
        for case in part.report.scenarios:
            if (first := seen.setdefault((case.id, case.version), part)) is not part:
                yield (
                    f"{case.id} on {case.version} is in both {first.folder} and {part.folder}. Leave one "
                    "out, or use `conformance compare` for two runs of the same cases."
                )


def _bundle_of(part: _Part, case: CaseResult) -> Path | None:
    """Return the case's evidence folder, or None if it is missing or lies outside the run's folder."""
    if not case.bundle or Path(case.bundle).name != case.bundle or case.bundle == "..":
        return None
    folder = part.folder / case.bundle
    return folder if (folder / MARKER).is_file() and not folder.is_symlink() else None


def _write(out: Path, report: Report, bundles: dict[str, Path], allure_folders: Sequence[Path]) -> None:
    unfinished = [
        CaseResult(case.id, reason=UNFINISHED, is_unfinished=True, version=case.version)
        for case in report.scenarios
    ]
    begin_run(out, Report([], unfinished), link_as_latest=False)
    try:
        for name, source in bundles.items():
            _copy(source, out / name, is_bundle=True)
        for source in allure_folders:
            if source.is_dir() and not source.is_symlink():
                _copy(source, out / ALLURE_RESULTS, is_bundle=False)
        write_report(out, report)
    except OSError as error:
        raise SetupError(f"The merged run could not be written to {out}: {str(error)[:400]}") from None


def _copy(source: Path, folder: Path, is_bundle: bool) -> None:
    """Copy a folder, but no symlinks, and overwrite no file. A bundle's files are added to its .written."""

    def copy(file: str, target: str) -> None:
        if Path(file).name != LIST and not os.path.lexists(target):
            if is_bundle:
                list_as_own(folder, [Path(target).relative_to(folder).as_posix()])
            shutil.copy2(file, target)

    shutil.copytree(source, folder, ignore=_links, copy_function=copy, dirs_exist_ok=True)


def _links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_symlink()]


def _differing_options(parts: Sequence[_Part]) -> Iterator[str]:
    """Yield a message for each option in which the runs conflict. An unrecorded option never conflicts."""
    first: dict[tuple[str, object], tuple[Path, str]] = {}
    for folder, report in parts:
        versions = report.versions
        for flag, value in report.options.items():
            # Each key stands for a group of reports within which this option must be the same.
            groups: list[object] = [*versions] if flag in _SAME_PER_VERSION else []
            # A report shows one set of gates for all cases. Runs with and without --flip-gate can be merged.
            if flag == "--feature-gates" or (flag == "--flip-gate" and value):
                groups.append("all")
            if shard := report.shard:
                groups.append((*shard["versions"], shard["count"], shard["selection"]))
            for group in groups:
                other, its_value = first.setdefault((flag, group), (folder, value))
                if its_value != value:
                    yield (
                        f"{other} and {folder} differ in {flag}: {its_value or 'the default'} against "
                        f"{value or 'the default'}. Run both alike, or use `conformance compare`."
                    )
                    break
