"""From what a scenario has raised to an outcome and its reason."""

import traceback
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path

import pytest

from conformance.api.client import ApiError
from conformance.base.errors import CannotRun, ExpectationFailed, SetupError, UsageError
from conformance.plugin.case_timeout import TimedOut
from conformance.plugin.places import place_in
from conformance.results.model import Outcome
from conformance.world.session import all_failed

_BAD_MANIFEST = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_SKIPS = (pytest.skip.Exception, CannotRun)


def weighed(raised: Sequence[BaseException | None]) -> BaseException | None:
    """The one thing that a scenario ends with. Its threads and subtests count, and a skip hides nothing."""
    errors = [each for each in dict.fromkeys(raised) if each is not None]
    failures = [each for each in errors if isinstance(each, AssertionError)]
    gravest = next((each for each in errors if not isinstance(each, _SKIPS)), next(iter(errors), None))
    return all_failed(*failures) if len(failures) > 1 and gravest in failures else gravest


def judge(error: BaseException | None, phase: str, file: Path) -> tuple[Outcome, str]:
    if error is None:
        return Outcome.PASSED, ""
    if isinstance(error, pytest.skip.Exception):
        return Outcome.SKIPPED, str(error) or "The scenario has skipped itself, and gave no reason."
    place = place_in(traceback.extract_tb(error.__traceback__), file)
    if isinstance(error, ApiError) and error.status in _BAD_MANIFEST:
        return Outcome.ERROR, f"{error}{place}"
    if isinstance(error, SetupError | UsageError | TimedOut):
        return Outcome.ERROR, str(error)
    if isinstance(error, SystemExit):
        return Outcome.ERROR, f"The scenario tried to end the process. Let it return, or fail.{place}"
    if isinstance(error, AssertionError | pytest.fail.Exception):
        place = "" if isinstance(error, ExpectationFailed) else place
        return Outcome.FAILED if phase == "call" else Outcome.ERROR, (str(error) or "AssertionError") + place
    return Outcome.ERROR, f"{type(error).__name__}: {error}{place}"
