"""From what a scenario has raised to an outcome and its reason."""

import traceback
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import pytest

from conformance.api.client import ApiError
from conformance.base.errors import CannotRun, ExpectationFailed, Failure, SetupError, SkipKind, UsageError
from conformance.plugin.case_timeout import TimedOut
from conformance.plugin.places import place_in
from conformance.results.model import Outcome, Skip
from conformance.world.session import all_failed

_BAD_MANIFEST = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_SKIPS = (pytest.skip.Exception, CannotRun)


class Judgement(NamedTuple):
    outcome: Outcome
    message: str
    failures: Sequence[Failure] = ()
    skip: Skip | None = None


class Skipped(pytest.skip.Exception):  # type: ignore[misc,name-defined]
    """A CannotRun in the form that pytest takes for a skip."""

    def __init__(self, cause: CannotRun) -> None:
        super().__init__(str(cause))
        self.kind = cause.kind


def weighed(raised: Sequence[BaseException | None]) -> BaseException | None:
    """The one thing that a scenario ends with. Its threads and subtests count, and a skip hides nothing."""
    errors = [each for each in dict.fromkeys(raised) if each is not None]
    failures = [each for each in errors if isinstance(each, AssertionError)]
    gravest = next((each for each in errors if not isinstance(each, _SKIPS)), next(iter(errors), None))
    return all_failed(*failures) if len(failures) > 1 and gravest in failures else gravest


def judge(error: BaseException | None, phase: str, file: Path) -> Judgement:
    """Return the outcome of a pytest phase that raised `error`. `file` is the scenario's."""
    if error is None:
        return Judgement(Outcome.PASSED, "")
    if isinstance(error, pytest.skip.Exception):
        kind = error.kind if isinstance(error, Skipped) else SkipKind.OTHER
        message = str(error) or "The scenario has skipped itself, and gave no reason."
        return Judgement(Outcome.SKIPPED, message, skip=Skip(kind))
    if isinstance(error, ExpectationFailed) and phase == "call":
        return Judgement(Outcome.FAILED, str(error) or "AssertionError", error.failures)
    if isinstance(error, ExpectationFailed | SetupError | UsageError | TimedOut):
        return Judgement(Outcome.ERROR, str(error))
    place = place_in(traceback.extract_tb(error.__traceback__), file)
    if isinstance(error, AssertionError | pytest.fail.Exception):
        message = (str(error) or "AssertionError") + place
        if phase == "call":
            return Judgement(Outcome.FAILED, message, [Failure(message)])
    elif isinstance(error, ApiError) and error.status in _BAD_MANIFEST:
        message = f"{error}{place}"
    elif isinstance(error, SystemExit):
        message = f"The scenario tried to end the process. Let it return, or fail.{place}"
    else:
        message = f"{type(error).__name__}: {error}{place}"
    return Judgement(Outcome.ERROR, message)
