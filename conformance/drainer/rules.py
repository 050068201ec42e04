"""Parses and checks a drain's time limits and threshold."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import durationpy

from conformance.base.errors import UsageError
from conformance.base.options import Option

_NUMBER = r"(?:[0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)"


class GaveUp(Exception):
    """The drain stopped before the node was safe to remove. The command exits with code 1."""


def duration(text: str) -> float:
    """Return the seconds in a Go duration, or in a plain number of seconds."""
    written = re.sub(r" *([a-z]+) *", r"\1", text.strip().lower())
    if re.fullmatch(_NUMBER, written):
        return float(written)
    with suppress(durationpy.DurationError):
        if not written.startswith("-"):
            return durationpy.from_str(written).total_seconds()
    raise ValueError("is not a time. Write one like 90, 90s or 1m30s.")


def share(text: str) -> float:
    match = re.fullmatch(rf"({_NUMBER}) *(%?)", text.strip())
    if not match or not 0 < float(match[1]) <= 100:
        raise ValueError("is not a percentage above 0 and up to 100. Write one like 30%.")
    if (percent := float(match[1])) <= 1 and not match[2]:
        raise ValueError(f"could mean two things. Write {100 * percent:g}% or {percent:g}%.")
    return percent / 100


def _time(flag: str, help: str) -> Option:
    return Option(flag, help, "TIME", duration, "{}s".format)


@dataclass(frozen=True)
class Rules:
    # fmt: off
    settle: Annotated[float, _time(
        "--settle",
        "How long a volume with no VolumeAttachment must stay out of volumesAttached to count as detached. "
        "It must be below --detach-timeout.")] = 10
    detach_timeout: Annotated[float, _time(
        "--detach-timeout",
        "Give up if a detach takes longer, or if a pod outlasts its grace period by this long.")] = 120
    reattach_timeout: Annotated[float, _time(
        "--reattach-timeout", "Wait this long for a reattach, and then go on with the drain.")] = 90
    slowest: Annotated[float, _time(
        "--slowest",
        "The delay before an eviction when the score is at --threshold. Below that, the delay is "
        "proportional to the score.")] = 10
    pause_timeout: Annotated[float, _time(
        "--pause-timeout", "Give up after being paused, or blocked by a PDB, for this long.")] = 600
    timeout: Annotated[float, _time(
        "--timeout",
        "Give up if the whole drain takes longer. It must be at least --pause-timeout, --slowest, and "
        "--detach-timeout plus --reattach-timeout.")] = 7200
    threshold: Annotated[float, Option(
        "--threshold",
        "Pause while the score is above this, before an eviction and before the node counts as drained.",
        "PERCENT", share, "{:.0%}".format)] = 0.3
    # fmt: on

    def __post_init__(self) -> None:
        if self.settle >= self.detach_timeout:
            raise UsageError(
                f"--settle is {self.settle:g} s, so no volume could count as detached within a "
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
