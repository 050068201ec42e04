"""The three ways a run goes wrong, one for each exit code, and the way a case is skipped."""

import difflib
import re
from collections.abc import Iterable, Sequence

# What a parser expected is its own text. Any other quotation is the file's.
_QUOTATION = re.compile(r"""(, but \w+)?(?<![Ee]xpected)(?<! or):? [(b]?['"].*""", re.DOTALL)


class ExpectationFailed(AssertionError):
    """Kubernetes did not behave: outcome `failed`, exit code 1."""

    def __init__(self, message: str, findings: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings) or (message,)
        """Each thing that went wrong, of which the message may leave some out."""


class Stalled(ExpectationFailed):
    """A restart has brought about what was expected, so the running program had lost track of it."""


def failure(expected: str, seen: str, details: str = "") -> ExpectationFailed:
    return ExpectationFailed(f"Expected {expected}, but {seen}.\n{details}".strip())


class UsageError(Exception):
    """The input is wrong: exit code 2. The message names the cause and the fix."""


class SetupError(Exception):
    """The suite could not set up or could not judge: outcome `error`, exit code 3."""


class CannotRun(Exception):
    """The case cannot run here: outcome `skipped`, with this reason."""


def without_quotation(problem: str) -> str:
    """Cut a YAML or TOML parser's message where it begins to quote the file."""
    return _QUOTATION.sub("", problem)


def nearest(wrong: str, choices: Iterable[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(wrong.lower(), by_lower_case, n=1, cutoff=0)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(wrong: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when there is no choice."""
    match = nearest(wrong, choices)
    return f" Did you mean {match}?" if match else ""
