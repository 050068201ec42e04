"""`conformance export`: turns a failed case's evidence (a bundle) or a finding into a report and a script."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from conformance.base.components import SCHEDULER
from conformance.base.errors import UsageError
from conformance.base.gates import format_gates
from conformance.base.text_files import read_text
from conformance.export.record import NotExportable, Record
from conformance.export.script import KubectlScript, Sign, sign_of
from conformance.history.redaction import Redaction
from conformance.history.stored import HISTORY, HistoryReader, check_file
from conformance.output.bundle import MARKER, RESULT
from conformance.output.folder import plain_write_errors, write_into_empty
from conformance.render.markdown import block, code, escaped
from conformance.results.model import CaseResult
from conformance.results.reading import case_of_bundle, case_of_finding, read_report

SCRIPT, ISSUE, SCHEDULER_CONFIG = "reproduce.sh", "issue.md", "scheduler-config.yaml"

_STEPS = "steps.txt"
_MOST_MIB = 16
_HINT = "Name the bundle (evidence folder) of a case that failed, or the folder of a finding of `explore`."


def export(folder: Path, out: Path) -> None:
    is_finding = os.path.isfile(folder / _STEPS)  # noqa: PTH113 - never raises
    case = _read_case(folder, is_finding)
    if not case.failures:
        raise UsageError(f"That case could not be set up or judged, so it shows no Kubernetes bug. {_HINT}")
    check_file(folder)
    try:
        # Redact again: older versions of the suite stored whole objects, and user invariants add fields.
        history, redaction = list(HistoryReader(folder / HISTORY)), Redaction()
        redaction.note_history(history)
        case.rewrite_texts(redaction.text)
        record = Record(list(map(redaction.entry, history)), is_finding)
        sign = sign_of(case.failures[0], record)
        script = KubectlScript(record, sign)
        title, expected = f"This check fails: {case.meaning}", case.meaning
        if is_finding:
            title, expected = case.meaning, "A pod that fits is scheduled, and nothing crashes."
        elif case.defect:
            title = case.defect.summary
        issue = _issue_text(redaction.text(title), redaction.text(expected), case, sign, record)
    except NotExportable as error:
        if "further_fields" in history[0]:
            raise UsageError(f"{error} Send the folder itself instead.") from None
        raise UsageError(
            f"{error} Do not send this folder: an older version of the suite wrote it, so it has "
            "environment values and other possible secrets. Run the case again, and send the new folder."
        ) from None
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError):
        raise UsageError(f"{folder / HISTORY} is damaged. Use the file as the run wrote it.") from None
    files = {**script.files, SCRIPT: script.text, ISSUE: issue}
    if own := record.components.get(SCHEDULER, {}).get("settings", {}).get("configuration"):
        head = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
        files[SCHEDULER_CONFIG] = yaml.safe_dump(head | own, sort_keys=False)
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


def _issue_text(title: str, expected: str, case: CaseResult, sign: Sign, record: Record) -> str:
    """Return the text of the bug report, under the headings of Kubernetes' issue template."""
    restarts = (f"start {SCHEDULER}", f"stop {SCHEDULER}")
    steps = (re.sub("^lease ", "create ", each) for each in record.actions if not each.startswith(restarts))
    versions = (f"- {name} {escaped(each['version'])}" for name, each in record.components.items())
    parts = [
        f"# {escaped(title)}",
        "### What happened?",
        block("\n".join(map(str, case.failures))),
        "### What did you expect to happen?",
        escaped(expected),
        "### How can we reproduce it?",
        "Use a throwaway control plane whose own nodes, if it has any, are cordoned. "
        "No kubelet or CSI driver is needed.",
        *_settings(record),
        block("KUBECONFIG=/path/to/its/kubeconfig ./reproduce.sh"),
        f"The script applies the files in `manifests/` in order. "
        "They have only the objects and fields that scheduling and storage read. "
        f"It exits 1 if {escaped(str(sign))}, which is the bug, and 0 if not. The steps are:",
        "\n".join(f"{number}. {escaped(each)}" for number, each in enumerate(steps, 1)),
        "### Kubernetes version",
        "\n".join(versions),
    ]
    return "\n\n".join(parts) + "\n"


def _settings(record: Record) -> Iterator[str]:
    for name, component in record.components.items():
        settings = component.get("settings", {})
        flags = [f"--feature-gates={format_gates(settings['gates'])}"] if "gates" in settings else []
        flags += settings.get("flags", ())
        if "configuration" in settings:
            flags.append(f"--config={SCHEDULER_CONFIG}")
        if flags:
            yield f"Start {name} with {code(' '.join(flags))}."
