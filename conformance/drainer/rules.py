"""A drain's times and threshold, as people write them."""

import re
from dataclasses import dataclass

from conformance.base.errors import UsageError

_NUMBER = r"(?:[0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)"
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(rf"({_NUMBER}) *(ms|s|m|h) *")


class GaveUp(Exception):
    """The node is not safe to remove: exit code 1."""


@dataclass(frozen=True)
class Rules:
    """Times are in seconds. Each field is the option of that name."""

    settle: float = 10
    detach_timeout: float = 120
    reattach_timeout: float = 90
    slowest: float = 10
    pause_timeout: float = 600
    timeout: float = 7200
    threshold: float = 0.3

    def __post_init__(self) -> None:
        if self.settle >= self.detach_timeout:
            raise UsageError(
                f"--settle is {self.settle:g} s, so no absence could hold for that long within a "
                f"--detach-timeout of {self.detach_timeout:g} s. Lower the first or raise the second."
            )
        parts = {
            "--detach-timeout plus --reattach-timeout": self.detach_timeout + self.reattach_timeout,
            "--pause-timeout": self.pause_timeout,
            "--slowest": self.slowest,
        }
        for name, seconds in parts.items():
            if seconds > self.timeout:
                raise UsageError(
                    f"{name} is {seconds:g} s, but --timeout ends the whole drain after {self.timeout:g} s. "
                    "Lower the first or raise the second."
                )


def duration(flag: str, text: str) -> float:
    written = text.strip().lower()
    if re.fullmatch(_NUMBER, written):
        return float(written)
    if not written or _PART.sub("", written):
        raise UsageError(f"{flag} {text} is not a time. Write one like 90, 90s or 1m30s.")
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(written))


def share(flag: str, text: str) -> float:
    match = re.fullmatch(rf"({_NUMBER}) *(%?)", text.strip())
    if not match or not 0 < float(match[1]) <= 100:
        raise UsageError(f"{flag} {text} is not a percentage above 0 and up to 100. Write one like 30%.")
    if (percent := float(match[1])) <= 1 and not match[2]:
        raise UsageError(f"{flag} {text} could mean two things. Write {100 * percent:g}% or {percent:g}%.")
    return percent / 100
