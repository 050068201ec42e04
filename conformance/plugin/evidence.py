"""Stores the evidence of a case in its result, its bundle and Allure."""

import dataclasses
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import allure

from conformance.history.format import read_history
from conformance.history.narrative import timeline
from conformance.history.redaction import masked
from conformance.output.bundle import RESULT, listed_as_own, write_bundle
from conformance.providers.plane import StartFailed
from conformance.results.model import RED, CaseResult, Outcome
from conformance.results.timeline import timeline_of
from conformance.world.session import WorldSession

_MOST_LINES = 5000


def add_record(result: CaseResult, session: WorldSession, error: BaseException | None) -> dict[str, Any]:
    """Add what the session recorded to the result, and return the facts of the cluster that it ran on."""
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
        lines = list(islice(timeline(read_history(session.history)), _MOST_LINES + 1))
        if len(lines) > _MOST_LINES:
            lines[-1] = "The rest is left out."
        allure.attach("\n".join(lines), "timeline", allure.attachment_type.TEXT)
    return cluster


def add_bundle(
    result: CaseResult,
    folder: Path,
    session: WorldSession | None,
    error: BaseException | None,
    earlier_values: Collection[str],
) -> None:
    """Write the bundle. `earlier_values` are secrets of earlier cases, which the cluster may still log."""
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
        if file.relative_to(folder).as_posix() in own and file.name != RESULT:
            allure.attach.file(file, file.name, allure.attachment_type.TEXT)
