"""Makes text from a cluster or a log harmless in a terminal, XML or HTML."""

import re
from collections.abc import Sequence
from typing import Any

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# A CI runner ignores colour codes at the start of a line.
_JOB_COMMAND = re.compile(r"^(?:[^\S\n]|\x1b\[[0-9;]*m)*::|##(?:vso)?\[", re.MULTILINE)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def printable_data(value: Any) -> Any:
    """Apply `printable` to every string in nested lists, tuples and dicts."""
    if isinstance(value, dict):
        return {printable_data(key): printable_data(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(printable_data, value))
    return printable(value) if isinstance(value, str) else value


def inert(text: str) -> str:
    return without_job_commands(printable(text))


def without_job_commands(text: str) -> str:
    """Break up a leading :: and any ##[, which a CI runner would take for a command."""
    return _JOB_COMMAND.sub(lambda match: f"{match[0][:-1]} {match[0][-1]}", text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def is_link(text: str) -> bool:
    """Return whether HTML may link to this text. A user's `upstream` value could be a javascript: URL."""
    return text.startswith(("https://", "http://"))


def count_of(count: int, noun: str = "case") -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def some_of(names: Sequence[str], most: int = 5) -> str:
    named = ", ".join(names[:most])
    return f"{named} and {len(names) - most} more" if len(names) > most else named
