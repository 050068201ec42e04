"""Turns what a scenario raised into an outcome."""

import traceback
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import pytest

from conformance.api.client import ApiError
from conformance.base.disk import full_disk
from conformance.base.errors import (
    CannotRun,
    ExpectationFailed,
    Failure,
    SetupError,
    SkipKind,
    TempFolderError,
    UsageError,
)
from conformance.plugin.case_timeout import TimedOut
from conformance.plugin.places import place_in
from conformance.results.model import Outcome, Skip
from conformance.world.session import all_failed

_BAD_MANIFEST = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_SKIPS = (pytest.skip.Exception, CannotRun)


class Ending(NamedTuple):
    outcome: Outcome
    message: str
    failures: Sequence[Failure] = ()
    skip: Skip | None = None


class Skipped(pytest.skip.Exception):  # type: ignore[misc,name-defined]
    """A CannotRun in the form that pytest takes for a skip."""

    def __init__(self, cause: CannotRun) -> None:
        super().__init__(str(cause))
        self.kind = cause.kind


def most_serious(raised: Sequence[BaseException | None]) -> BaseException | None:
    """Combine what a scenario, its threads and its subtests raised. Any other exception wins over a skip."""
    errors = [each for each in dict.fromkeys(raised) if each is not None]
    failures = [each for each in errors if isinstance(each, AssertionError)]
    first = next((each for each in errors if not isinstance(each, _SKIPS)), next(iter(errors), None))
    return all_failed(*failures) if len(failures) > 1 and first in failures else first


def judge(error: BaseException | None, phase: str, file: Path) -> Ending:
    """Return the outcome of a pytest phase that raised `error`. `file` is the scenario's."""
    if error is None:
        return Ending(Outcome.PASSED, "")
    if isinstance(error, pytest.skip.Exception):
        kind = error.kind if isinstance(error, Skipped) else SkipKind.OTHER
        message = str(error) or "The scenario has skipped itself, and gave no reason."
        return Ending(Outcome.SKIPPED, message, skip=Skip(kind))
    if isinstance(error, ExpectationFailed) and phase == "call":
        return Ending(Outcome.FAILED, str(error) or "AssertionError", error.failures)
    place = place_in(traceback.extract_tb(error.__traceback__), file)
    if isinstance(error, ExpectationFailed | SetupError | UsageError | TimedOut):
        is_bad_manifest = isinstance(error, ApiError) and error.status in _BAD_MANIFEST
        message = f"{error}{place}" if is_bad_manifest else str(error)
    elif isinstance(error, AssertionError | pytest.fail.Exception):
        message = (str(error) or "AssertionError") + place
        if phase == "call":
            return Ending(Outcome.FAILED, message, [Failure(message)])
    elif isinstance(error, SystemExit):
        message = f"The scenario tried to end the process. Let it return, or fail.{place}"
    else:
        message = f"{type(error).__name__}: {error}{place}"
    if not isinstance(error, TempFolderError) and (full := full_disk(message)):
        message = str(full)
    return Ending(Outcome.ERROR, message)
