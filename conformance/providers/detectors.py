"""What Kubernetes' programs say of themselves in their logs, where nothing else would show it."""

import re
from collections.abc import Iterator, Mapping
from textwrap import indent

from conformance.history.invariants import Violation

NO_PANIC, NO_RACE = "no-panic-observed", "no-data-race"

_PANIC = re.compile(r"^.*Observed a panic.*(\n(?![IWEF]\d{4} ).*){0,30}", re.MULTILINE)
_RACE = re.compile(r"^WARNING: DATA RACE\n(.*?)^(?:Goroutine \d+ |=+$)", re.MULTILINE | re.DOTALL)
_FRAME = re.compile(r"^ +(k8s\.io/\S+)\(\)$", re.MULTILINE)
_WIDEST = 300


def in_logs(logs: Mapping[str, str]) -> Iterator[Violation]:
    """By the name of the program."""
    for name, log in logs.items():
        # A panic that ends the program is its crash, and no second finding.
        if "Observed a panic" in log and "\npanic: " not in log and (panic := _PANIC.search(log)):
            text = f"Expected {name} not to panic, but it recovered from a panic.\n{_quoted(panic[0])}"
            yield Violation(NO_PANIC, text, is_failure=True)
        for race in _RACE.finditer(log):
            stacks = race[1].strip().split("\n\n")
            places = {frame[1].rpartition("/")[2] for each in stacks if (frame := _FRAME.search(each))}
            where = " and ".join(sorted(places)) or "its libraries"
            text = f"Expected {name} to have no data race, but it had one in {where}.\n{_quoted(race[1])}"
            yield Violation(NO_RACE, text, is_failure=True)


def _quoted(lines: str) -> str:
    return indent("\n".join(line[:_WIDEST] for line in lines.strip().splitlines()), "    ")
