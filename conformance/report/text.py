"""Keeping what a cluster or a log said harmless in a terminal, XML or HTML."""

import re

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# A line's colours do not count as its start.
_JOB_COMMAND = re.compile(r"^(?:[^\S\n]|\x1b\[[0-9;]*m)*::|##(?:vso)?\[", re.MULTILINE)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def inert(text: str) -> str:
    return without_job_commands(printable(text))


def without_job_commands(text: str) -> str:
    """In a CI job's log, a line that starts with :: or has ##[ is a command."""
    return _JOB_COMMAND.sub(lambda match: f"{match[0][:-1]} {match[0][-1]}", text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def count_of(count: int, noun: str = "case") -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
