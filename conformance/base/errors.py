"""The exceptions that end a case or a run: one for each exit code, and one for a skip."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

# Matches from the first quotation of the user's file. A quotation after "expected" is the parser's own.
_QUOTATION = re.compile(r"""(, but \w+)?(?<![Ee]xpected)(?<! or):? [(b]?['"].*""", re.DOTALL)


class PodSign(StrEnum):
    """What is wrong with the pod in a failure. The script that `conformance export` writes checks for it."""

    STUCK = "stuck"
    NOMINATED = "nominated"
    BOUND = "bound"
    SCHEDULER_ERROR = "scheduler-error"


@dataclass(frozen=True)
class Failure:
    """One thing that Kubernetes did wrong. The `fails:` patterns of known defects match its text."""

    message: str
    """What was expected and what was seen."""
    trail: str = ""
    """The last changes and events of the object, which differ from run to run."""
    invariant: str = ""
    """The name of the invariant that was broken, if any."""
    pod: str = ""
    sign: PodSign | None = None
    """For a failure about a pod's placement, `pod` is its name and `sign` is what is wrong with it."""

    def rewritten(self, rewrite: Callable[[str], str]) -> "Failure":
        return replace(self, message=rewrite(self.message), trail=rewrite(self.trail), pod=rewrite(self.pod))

    def __str__(self) -> str:
        return f"{self.message}\n{self.trail}" if self.trail else self.message


class Details(NamedTuple):
    """What follows a failure's first sentence: more of its message, and the other fields of `Failure`."""

    facts: str
    trail: str = ""
    pod: str = ""
    sign: PodSign | None = None


class ExpectationFailed(AssertionError):
    """Kubernetes did not do what the scenario expected: outcome `failed`, exit code 1."""

    def __init__(self, message: str, failures: Sequence[Failure | str] = ()) -> None:
        """`failures` lists everything that went wrong, even if the message has only the first few."""
        super().__init__(message)
        self.failures = [
            each if isinstance(each, Failure) else Failure(str(each)) for each in failures or [message]
        ]


class Stalled(ExpectationFailed):
    """The expectation was met only after a component was restarted, so that component had been stuck."""


def failure(
    expected: str, seen: str, details: str | Details = "", kind: type[ExpectationFailed] = ExpectationFailed
) -> ExpectationFailed:
    facts, trail, pod, sign = details if isinstance(details, Details) else Details(details)
    found = Failure(f"Expected {expected}, but {seen}.\n{facts}".strip(), trail, pod=pod, sign=sign)
    return kind(str(found), [found])


class UsageError(Exception):
    """The input is wrong: exit code 2. The message names the cause and the fix."""


class SetupError(Exception):
    """The suite could not set up or could not judge: outcome `error`, exit code 3."""


class TempFolderError(SetupError):
    """The folder for temporary files is full or cannot be used."""


class SkipKind(StrEnum):
    RELEASE = "release"
    """The scenario's `since` or `until` excludes this release, or the emulated one."""
    GATE = "gate"
    """This release lacks, or has locked, a feature gate that the case sets."""
    NO_TIME = "no-time"
    """--disturb-seconds ran out before the case began."""
    NOT_FIRED = "not-fired"
    """The case never made the API write or watch event at which --disturb was to inject its fault."""
    OTHER = "other"


class CannotRun(Exception):
    """The case cannot run here: outcome `skipped`, with this reason."""

    def __init__(self, reason: str, kind: SkipKind = SkipKind.OTHER) -> None:
        super().__init__(reason)
        self.kind = kind


def without_quotation(problem: str) -> str:
    """Cut a YAML or TOML parser's message where it begins to quote the file."""
    return _QUOTATION.sub("", problem)


def nearest(wrong: str, choices: Iterable[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(wrong.lower(), by_lower_case, n=1, cutoff=0)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(wrong: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest choice, or "" if there are no choices."""
    match = nearest(wrong, choices)
    return f" Did you mean {match}?" if match else ""
