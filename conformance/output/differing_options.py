"""Checks that the parts of a merge were run with the same options."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from conformance.results.model import Report

_SAME_IN_ALL = ("--feature-gates", "--flip-gate")
"""A report shows these options once, for all of its cases."""
_SAME_PER_VERSION = (
    *("--bin-dir", "--csi-bin-dir", "--upgrade-from", "--drain-command", "--autoscaler", "--csi-driver"),
    *("--stock", "--cluster-config", "--scheduler-config", "--component-flag"),
    *("--scheduler-name", "--scheduler-command"),
)
"""A report cannot show two builds, or two configurations, of one version."""


def differing_options(reports: Mapping[Path, Report]) -> Iterator[str]:
    """Describe each conflict. A report that does not record an option conflicts with no other."""
    first: dict[tuple[str, object], tuple[Path, str]] = {}
    for folder, report in reports.items():
        versions = report.versions
        for flag, value in report.options.items():
            for group in _groups(report, versions, flag, value):
                other, its_value = first.setdefault((flag, group), (folder, value))
                if its_value != value:
                    yield (
                        f"{other} and {folder} differ in {flag}: {its_value or 'the default'} against "
                        f"{value or 'the default'}. Give both the same, or use `conformance compare`."
                    )
                    break


def shared_options(reports: Mapping[Path, Report]) -> dict[str, str]:
    values: dict[str, set[str]] = {}
    for report in reports.values():
        for flag, value in report.options.items():
            values.setdefault(flag, set()).add(value)
    return {flag: min(each) for flag, each in values.items() if len(each) == 1}


def _groups(report: Report, versions: list[str], flag: str, value: str) -> Iterator[object]:
    """Yield a key for each group of reports within which this option must be the same."""
    # A run that flips no gate does not get in the way of one that does.
    if flag in _SAME_IN_ALL and (value or flag != "--flip-gate"):
        yield None
    if flag in _SAME_PER_VERSION:
        yield from versions
    if shard := report.shard:
        yield (*shard["versions"], shard["count"], shard["selection"])
