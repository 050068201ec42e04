"""`conformance export`: from a bundle or a finding's folder to files."""

import os
from pathlib import Path
from typing import NamedTuple

from conformance.base.errors import UsageError
from conformance.base.text import without_links
from conformance.base.text_files import read_text
from conformance.export.issue import SCHEDULER_CONFIG, issue_text, scheduler_configuration
from conformance.export.record import NotExportable, record_of
from conformance.export.script import KubectlScript
from conformance.export.sign import sign_of
from conformance.history.redaction import Redaction
from conformance.history.stored import HISTORY, HistoryReader, check_file
from conformance.output.bundle import MARKER
from conformance.output.folder import plain_write_errors, write_into_empty
from conformance.results.model import Outcome

SCRIPT, ISSUE = "reproduce.sh", "issue.md"

_STORY = "steps.txt"
_MOST_MIB = 16
_HINT = "Name the bundle of a case that failed, or the folder of a finding."


class _Account(NamedTuple):
    title: str
    expected: str
    failure: str
    """Its first line is what a script has to show."""


def export(folder: Path, out: Path) -> None:
    is_finding = os.path.isfile(folder / _STORY)  # noqa: PTH113 - never raises
    account = _of_finding(folder) if is_finding else _of_bundle(folder)
    check_file(folder)
    try:
        # An earlier release has stored whole objects, and so may a bundle for the user's own invariants.
        history, redaction = list(HistoryReader(folder / HISTORY)), Redaction()
        redaction.note_history(history)
        account = _Account(*map(redaction.text, account))
        record = record_of(list(map(redaction.entry, history)), is_finding)
        sign = sign_of(account.failure.partition("\n")[0], record)
        script = KubectlScript(record, sign)
        files = {**script.files, SCRIPT: script.text, ISSUE: issue_text(*account, sign, record)}
    except NotExportable as error:
        if "further_fields" in history[0]:
            raise UsageError(f"{error} Send the folder itself instead.") from None
        raise UsageError(
            f"{error} Do not send this folder: an earlier release wrote it, with environment values and "
            "the like. Run the case again, and send its new bundle."
        ) from None
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError):
        raise UsageError(f"{folder / HISTORY} is damaged. Use the file as the run wrote it.") from None
    if configuration := scheduler_configuration(record):
        files[SCHEDULER_CONFIG] = configuration
    write_into_empty(out, files)
    with plain_write_errors(out):
        (out / SCRIPT).chmod(0o755)


def _of_bundle(folder: Path) -> _Account:
    if not os.path.isfile(folder / MARKER):  # noqa: PTH113 - never raises
        raise UsageError(f"{folder} has neither {MARKER} nor {_STORY}. {_HINT}")
    head, _, reason = read_text(folder / MARKER, _MOST_MIB, _HINT).partition("\n\n")
    named, _, meaning = head.partition("\n")
    if named.endswith(f": {Outcome.ERROR}"):
        raise UsageError(f"That case could not be set up, which is no bug of Kubernetes. {_HINT}")
    title, failure = f"This does not hold: {meaning}", reason.rpartition("\n\nRerun: ")[0].lstrip()
    if named.endswith(f": {Outcome.KNOWN_DEFECT}"):
        title, _, failure = failure.partition("\n")
    return _Account(without_links(title).removesuffix(" (unreported)"), meaning, failure)


def _of_finding(folder: Path) -> _Account:
    title, *lines = read_text(folder / _STORY, _MOST_MIB, _HINT).splitlines() or [""]
    seen = [line for line in lines if not line.partition(". ")[0].isdecimal()]
    return _Account(title, "A pod that fits is scheduled, and nothing crashes.", "\n".join(seen or [title]))
