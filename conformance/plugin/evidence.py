"""What a case leaves for its reader: in its result, in its bundle and in Allure."""

import dataclasses
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import allure

from conformance.base.text import printable
from conformance.history.format import read_history
from conformance.history.narrative import timeline
from conformance.history.redaction import masked
from conformance.output.bundle import write_bundle
from conformance.output.own_files import listed_as_own
from conformance.providers.plane import StartFailed
from conformance.results.model import RED, CaseResult, Outcome
from conformance.results.timeline import timeline_of
from conformance.world.disturbance import Disturbance
from conformance.world.session import WorldSession

_LONGEST_STORY = 5000
_MOST_EXCUSED = 3


def add_record(result: CaseResult, session: WorldSession, error: BaseException | None) -> dict[str, Any]:
    """Return the facts of the cluster that it ran on."""
    session.stop_recording()
    # The history of a case under load takes seconds to read, and nothing of it is stored if the case passes.
    if error is not None or not session.cluster.spec.is_under_load:
        session.note_withheld()
    result.rewrite_texts(session.redaction.text)
    cluster = dataclasses.asdict(session.facts)
    result.cluster, result.measurements = cluster["id"], session.world.measurements
    result.restarts, result.chart = session.report.restarts, session.report.chart
    if session.has_history:
        has_failed = error is not None and result.outcome != Outcome.SKIPPED
        failure = (str(error) or result.reason) if has_failed else ""
        result.timeline = session.redaction.data(
            timeline_of(read_history(session.history), failure), is_text=False
        )
        allure.attach(_story(session.history), "timeline", allure.attachment_type.TEXT)
    return cluster


def add_fault(result: CaseResult, disturbance: Disturbance) -> None:
    result.fault = disturbance.told
    excused = (f"Not counted after it: {each}" for each in disturbance.excused[:_MOST_EXCUSED])
    result.reason = printable("\n".join([result.reason, f"The fault: {result.fault}", *excused]).strip())


def add_bundle(
    result: CaseResult,
    folder: Path,
    session: WorldSession | None,
    error: BaseException | None,
    earlier_values: Collection[str],
) -> None:
    """`earlier_values` were withheld from earlier cases, whose objects the same cluster may still log."""
    try:
        if session:
            logs = session.logs(with_exported=result.outcome in RED)
            logs = {name: masked(log, earlier_values) for name, log in logs.items()}
            history = session.stored_history() if session.has_history else None
            write_bundle(folder, result, logs, history, session.objects())
        else:
            write_bundle(folder, result, error.logs if isinstance(error, StartFailed) else {}, None, {})
    except OSError as trouble:
        result.reason += f"\nThe bundle could not be written: {trouble}"
        return
    result.bundle, own = folder.name, listed_as_own(folder)
    for file in (*folder.glob("*.json*"), *sorted(folder.glob("logs/*.log"))):
        if file.relative_to(folder).as_posix() in own:
            allure.attach.file(file, file.name, allure.attachment_type.TEXT)


def _story(history: Path) -> str:
    lines = list(islice(timeline(read_history(history)), _LONGEST_STORY + 1))
    return "\n".join([*lines[:_LONGEST_STORY], *["The rest is left out."] * (len(lines) > _LONGEST_STORY)])
