"""Merges shards, and runs on several versions, into one results folder."""

import dataclasses
import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.base.errors import SetupError, UsageError
from conformance.base.text import count_of
from conformance.output.bundle import MARKER, bundle_name
from conformance.output.combining import without_false_fixes
from conformance.output.differing_options import differing_options, shared_options
from conformance.output.layouts import ALLURE_RESULTS
from conformance.output.own_files import LIST, list_as_own
from conformance.output.reports import begin_run, write_report
from conformance.render.reasons import UNFINISHED
from conformance.results.model import CaseResult, Disturbed, Report
from conformance.results.reading import read_report, report_file


@dataclass(frozen=True)
class _Part:
    folder: Path
    report: Report


def check_parts_are_kept(places: Sequence[Path], out: Path) -> None:
    """Refuse an --out that is one of the parts, or that has one of the parts as a bundle."""
    for folder in (report_file(place).parent for place in places if os.path.exists(place)):  # noqa: PTH110
        is_bundle_in_out = folder.resolve().is_relative_to(out.resolve()) and (folder / MARKER).exists()
        if is_bundle_in_out or folder.resolve() == out.resolve():
            raise UsageError(f"--out {out} would replace {folder}, which is to be merged. Name another.")


def merge(places: Sequence[Path], out: Path, fail_on: Collection[str]) -> Report:
    """Write the parts to `out` as one run. Nothing is written unless they make a whole."""
    parts = [_Part(report_file(place).parent, read_report(place)) for place in places]
    reports = {place: part.report for place, part in zip(places, parts, strict=True)}
    if problems := [*differing_options(reports)] or [*_shard_problems(parts)] or [*_doubled_cases(parts)][:1]:
        raise UsageError("\n".join(problems))
    parts.sort(
        key=lambda part: (part.report.versions, part.report.shard["index"] if part.report.shard else 0)
    )
    merged = Report(fail_on=sorted({*fail_on, *(each for part in parts for each in part.report.fail_on)}))
    merged.mixed_programs = "; ".join(sorted({part.report.mixed_programs for part in parts} - {""}))
    merged.options = shared_options(reports)
    if counts := [part.report.disturbance for part in parts if part.report.disturbance]:
        merged.disturbance = Disturbed(
            points=sum(each["points"] for each in counts),
            tried=sum(each["tried"] for each in counts),
            fired=sum(each["fired"] for each in counts),
        )
    in_matrix = len({version for part in parts for version in part.report.versions}) > 1
    copies: dict[str, Path] = {}
    for number, part in enumerate(parts, 1):
        # Each run numbers its own clusters.
        merged.clusters += [{**each, "id": f"{each['id']}-part-{number}"} for each in part.report.clusters]
        for case in part.report.scenarios:
            bundle = None
            if source := _bundle_of(part, case):
                copies[bundle := bundle_name(case, in_matrix)] = source
            cluster = case.cluster and f"{case.cluster}-part-{number}"
            merged.scenarios.append(dataclasses.replace(case, cluster=cluster, bundle=bundle, kubectl=None))
    merged.scenarios = without_false_fixes(merged.scenarios)
    _write(out, merged, copies, [part.folder / ALLURE_RESULTS for part in parts])
    return merged


def _shard_problems(parts: Sequence[_Part]) -> Iterator[str]:
    """Describe missing and doubled shards. Each version may have been sharded separately."""
    runs: dict[tuple[object, ...], list[_Part]] = defaultdict(list)
    for part in parts:
        if shard := part.report.shard:
            runs[", ".join(shard["versions"]), shard["count"], shard["selection"], shard["cases"]].append(
                part
            )
    for (versions, count, _, cases), members in runs.items():
        others = [each[0].folder for key, each in runs.items() if key[0] == versions and each is not members]
        assert isinstance(count, int)
        holders = defaultdict(list)
        for part in members:
            assert part.report.shard
            holders[part.report.shard["index"]].append(str(part.folder))
        run = f"of Kubernetes {versions}"
        for index, folders in holders.items():
            if len(folders) > 1:
                yield f"Shard {index}/{count} {run} is given twice: {' and '.join(folders)}. Leave one out."
        found = sum(len(part.report.undisturbed) for part in members)
        if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in holders]:
            hint = "Run it with the same options, and name its folder too."
            if others:
                hint = f"{others[0]} has other options, scenarios or shard count. Give all shards the same."
            yield f"Shard {', '.join(missing[:10])} {run} is missing, to go with {members[0].folder}. {hint}"
        elif len(members) == count and found != cases:
            yield f"The shards {run} hold {count_of(found)}, not {cases}. Run them all with the same options."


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
    """Return the case's bundle, unless the report names a place outside its own folder."""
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
            _copy_bundle(source, out / name)
        for source in allure_folders:
            if source.is_dir() and not source.is_symlink():
                shutil.copytree(
                    source,
                    out / ALLURE_RESULTS,
                    ignore=_links,
                    copy_function=_copy_if_new,
                    dirs_exist_ok=True,
                )
        write_report(out, report)
    except OSError as error:
        raise SetupError(f"The merged run could not be written to {out}: {str(error)[:400]}") from None


def _copy_bundle(source: Path, bundle: Path) -> None:
    def copy(file: str, target: str) -> None:
        if Path(file).name != LIST and not os.path.lexists(target):
            list_as_own(bundle, [Path(target).relative_to(bundle).as_posix()])
            shutil.copy2(file, target)

    shutil.copytree(source, bundle, ignore=_links, copy_function=copy, dirs_exist_ok=True)


def _copy_if_new(source: str, target: str) -> None:
    if not os.path.lexists(target):
        shutil.copy2(source, target)


def _links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_symlink()]
