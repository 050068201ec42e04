"""Turns what a user's code raised into an outcome or an error, with the line that raised it."""

import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from traceback import FrameSummary
from typing import NamedTuple

import pytest

from conformance.api.client import ApiError
from conformance.base.errors import (
    CannotRun,
    ExpectationFailed,
    Failure,
    SetupError,
    SkipKind,
    TempFolderError,
    UsageError,
)
from conformance.base.text import inert
from conformance.base.usage import full_disk
from conformance.results.model import Outcome, Skip
from conformance.world.session import all_failed

_BAD_MANIFEST = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_SKIPS = (pytest.skip.Exception, CannotRun)
SUITE = Path(__file__).parents[1]
_NOT_THE_USERS = (SUITE, *map(Path, map(sysconfig.get_path, ("stdlib", "purelib"))))


class Ending(NamedTuple):
    outcome: Outcome
    message: str
    failures: Sequence[Failure] = ()
    skip: Skip | None = None


class Skipped(pytest.skip.Exception):  # type: ignore[misc,name-defined]
    """Wraps a CannotRun in pytest's skip exception."""

    def __init__(self, cause: CannotRun) -> None:
        super().__init__(str(cause))
        self.kind = cause.kind


class TimedOut(pytest.fail.Exception):  # type: ignore[misc,name-defined]
    """The case ran out of time. `except Exception` does not catch this, and pytest tears down fixtures."""


@contextmanager
def usage_errors_for_pytest() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(inert(str(error))) from None


def most_serious(raised: Sequence[BaseException | None]) -> BaseException | None:
    """Combine what a scenario, its threads and its subtests raised. Any other exception wins over a skip."""
    errors = [each for each in dict.fromkeys(raised) if each is not None]
    failures = [each for each in errors if isinstance(each, AssertionError)]
    first = next((each for each in errors if not isinstance(each, _SKIPS)), next(iter(errors), None))
    return all_failed(*failures) if len(failures) > 1 and first in failures else first


def judge(error: BaseException | None, phase: str, file: Path) -> Ending:
    """Return the outcome of a pytest phase that raised `error`. `file` is the scenario's source file."""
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


def users_frames(frames: Sequence[FrameSummary], file: Path) -> list[FrameSummary]:
    """Return the stack frames in `file` or, if there are none, those in the user's other files."""
    paths = [(frame, Path(frame.filename)) for frame in frames if frame.filename.endswith(".py")]
    own = [frame for frame, path in paths if path == file]
    return own or [frame for frame, path in paths if not any(map(path.is_relative_to, _NOT_THE_USERS))]


def place_in(frames: Sequence[FrameSummary], file: Path) -> str:
    """Return an "at FILE:LINE" line for the innermost frame of the user's code, to add to a message."""
    innermost = (users_frames(frames, file) or frames)[-1:]
    return "".join(f"\n  at {frame.filename}:{frame.lineno}: {frame.line}" for frame in innermost)
