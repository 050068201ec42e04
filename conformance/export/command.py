"""`conformance export`: turns a bundle or a finding into a bug report and a kubectl script."""

import os
from pathlib import Path

from conformance.base.errors import UsageError
from conformance.base.text_files import read_text
from conformance.export.issue import SCHEDULER_CONFIG, issue_text, scheduler_configuration
from conformance.export.record import NotExportable, record_of
from conformance.export.script import KubectlScript
from conformance.export.sign import sign_of
from conformance.history.redaction import Redaction
from conformance.history.stored import HISTORY, HistoryReader, check_file
from conformance.output.bundle import MARKER, RESULT
from conformance.output.folder import plain_write_errors, write_into_empty
from conformance.results.model import CaseResult
from conformance.results.reading import case_of_bundle, case_of_finding, read_report

SCRIPT, ISSUE = "reproduce.sh", "issue.md"

_STEPS = "steps.txt"
_MOST_MIB = 16
_HINT = "Name the bundle of a case that failed, or the folder of a finding."


def export(folder: Path, out: Path) -> None:
    is_finding = os.path.isfile(folder / _STEPS)  # noqa: PTH113 - never raises
    case = _read_case(folder, is_finding)
    if not case.failures:
        raise UsageError(f"That case could not be set up or judged, so it shows no Kubernetes bug. {_HINT}")
    check_file(folder)
    try:
        # A bundle has whole objects if an earlier release wrote it, or more fields for a user's invariants.
        history, redaction = list(HistoryReader(folder / HISTORY)), Redaction()
        redaction.note_history(history)
        case.rewrite_texts(redaction.text)
        record = record_of(list(map(redaction.entry, history)), is_finding)
        sign = sign_of(case.failures[0], record)
        script = KubectlScript(record, sign)
        title, expected = map(redaction.text, _title_and_expected(case, is_finding))
        issue = issue_text(title, expected, case, sign, record)
    except NotExportable as error:
        if "further_fields" in history[0]:
            raise UsageError(f"{error} Send the folder itself instead.") from None
        raise UsageError(
            f"{error} Do not send this folder: an earlier release wrote it, so it has environment values "
            "and other fields that may be secret. Run the case again, and send its new bundle."
        ) from None
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError):
        raise UsageError(f"{folder / HISTORY} is damaged. Use the file as the run wrote it.") from None
    files = {**script.files, SCRIPT: script.text, ISSUE: issue}
    if configuration := scheduler_configuration(record):
        files[SCHEDULER_CONFIG] = configuration
    write_into_empty(out, files)
    with plain_write_errors(out):
        (out / SCRIPT).chmod(0o755)


def _read_case(folder: Path, is_finding: bool) -> CaseResult:
    if os.path.isfile(folder / RESULT) and (cases := read_report(folder / RESULT).scenarios):  # noqa: PTH113
        return cases[0]
    if is_finding:
        return case_of_finding(read_text(folder / _STEPS, _MOST_MIB, _HINT))
    if os.path.isfile(folder / MARKER):  # noqa: PTH113 - never raises
        return case_of_bundle(read_text(folder / MARKER, _MOST_MIB, _HINT))
    raise UsageError(f"{folder} has neither {MARKER} nor {_STEPS}. {_HINT}")


def _title_and_expected(case: CaseResult, is_finding: bool) -> tuple[str, str]:
    if is_finding:
        return case.meaning, "A pod that fits is scheduled, and nothing crashes."
    return case.defect.summary if case.defect else f"This does not hold: {case.meaning}", case.meaning
