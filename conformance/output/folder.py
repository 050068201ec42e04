"""The folder that a run writes to."""

import errno
import json
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from conformance.base.errors import SetupError, UsageError
from conformance.base.text import printable_data
from conformance.output.bundle import is_bundle
from conformance.output.own_files import hidden, read_verdict, remove_own_files, remove_verdict, timestamp
from conformance.render.html import html_page
from conformance.render.junit import junit_xml
from conformance.render.summary import summary
from conformance.results.model import Report

ALLURE_RESULTS = "allure-results"
REPORT_FILES = ("report.json", "report.html", "junit.xml", "summary.md")

_DEFAULT_PARENT = "results"
_BY_ALLURE = re.compile(r"[0-9a-f-]{36}-((result|container|globals)\.json|attachment\..*)(\.tmp)?")


def default_folder() -> Path:
    # The random part keeps apart two runs that start in the same second.
    return Path(_DEFAULT_PARENT, time.strftime(f"%Y%m%d-%H%M%S-{secrets.token_hex(2)}")).absolute()


def check_writable(folder: Path) -> None:
    existing = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not existing.is_dir():
        raise UsageError(f"Cannot write results to {folder}: {existing} is not a folder. Give another --out.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise UsageError(f"Cannot write results to {folder}: {existing} is not writable. Give another --out.")


def check_folder(folder: Path) -> None:
    """Refuse a folder that cannot be written, or in which we would overwrite someone else's files."""
    check_writable(folder)
    in_the_way = [folder / name for name in REPORT_FILES if (folder / name).exists()]
    in_the_way += _allure_files(folder)
    if in_the_way and not _holds_a_run(folder):
        raise UsageError(f"{in_the_way[0]} is not from an earlier run and would be lost. Give another --out.")


@contextmanager
def plain_write_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = SetupError if error.errno in (errno.ENOSPC, errno.EDQUOT) else UsageError
        raise kind(f"Cannot write results to {folder}: {error.strerror}. Give another --out.") from None


def remove_run(folder: Path) -> None:
    """Remove an earlier run's files, and no others."""
    check_folder(folder)
    if not _holds_a_run(folder):
        return
    with plain_write_errors(folder):
        cases = json.loads(read_verdict(folder / "report.json"))["scenarios"]
        reported = [case["bundle"] for case in cases if case.get("bundle")]
        for bundle in [each for each in folder.iterdir() if is_bundle(each, reported)]:
            remove_own_files(bundle)
        # What `make allure` rendered would go on showing the earlier verdict.
        for file in (*_allure_files(folder), folder / "allure-report/index.html"):
            file.unlink(missing_ok=True)
        # report.json goes last, since it shows whose the others are.
        for name in reversed(REPORT_FILES):
            remove_verdict(folder / name)


def latest_link() -> list[Path]:
    """Return results/latest, if it is the suite's link to a run."""
    latest = Path(_DEFAULT_PARENT, "latest")
    return [latest] if os.path.islink(latest) and _holds_a_run(latest) else []  # noqa: PTH114 - never raises


def begin_run(folder: Path, report: Report, link_as_latest: bool) -> None:
    """Replace an earlier run's files, so that a run that is killed cannot leave an old verdict standing."""
    remove_run(folder)
    with plain_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        write_report(folder, report)
    if link_as_latest:
        _link_as_latest(folder)


def write_report(folder: Path, report: Report) -> None:
    report = replace(report, written=report.written or timestamp())
    contents = (
        json.dumps(printable_data(report.to_json()), indent=1).encode() + b"\n",
        html_page(report).encode(),
        junit_xml(report),
        summary(report).encode(),
    )
    for name, content in zip(REPORT_FILES, contents, strict=True):
        write_whole(folder / name, content)


def write_whole(file: Path, content: bytes) -> None:
    """A reader, or a full disk, leaves the old file or the new one and nothing between."""
    partial = file.with_name(f".{file.name}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def _holds_a_run(folder: Path) -> bool:
    try:
        report = json.loads(read_verdict(folder / "report.json"))
    except (OSError, ValueError):
        return False
    return isinstance(report, dict) and report.keys() >= {"schema", "result", "clusters", "scenarios"}


def _allure_files(folder: Path) -> list[Path]:
    """Users put files of their own beside these, such as categories.json."""
    return [file for file in folder.glob(f"{ALLURE_RESULTS}/*") if _BY_ALLURE.fullmatch(file.name)]


def _link_as_latest(folder: Path) -> None:
    latest, link = folder.with_name("latest"), folder.with_name(f".latest-{folder.name}")
    if latest.is_symlink() or not latest.exists():
        # A convenience: some file systems have no links.
        with suppress(OSError):
            link.symlink_to(folder.name)
            link.replace(latest)
            hidden(latest).unlink(missing_ok=True)
