"""Release numbers, as people write them and as programs print them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from conformance.base.errors import UsageError

_PATTERN = re.compile(
    r"[vV]?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4})([-+][0-9A-Za-z][0-9A-Za-z.+_-]*)?)?", re.ASCII
)


@dataclass(frozen=True)
class Version:
    """A release such as 1.34.3 or 1.38.0-rc.1, or with no patch a whole minor."""

    major: int
    minor: int
    patch: int | None = None
    suffix: str = ""

    @classmethod
    def parse(cls, text: str) -> "Version":
        match = _PATTERN.fullmatch(text.strip())
        if not match:
            raise UsageError(f"{text!r} is not a version. Write one like 1.34 or 1.34.3.")
        major, minor, patch, suffix = match.groups()
        return cls(int(major), int(minor), None if patch is None else int(patch), suffix or "")

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}" + ("" if self.patch is None else f".{self.patch}{self.suffix}")

    @property
    def numbers(self) -> tuple[int, ...]:
        return (self.major, self.minor) if self.patch is None else (self.major, self.minor, self.patch)

    def covers(self, release: "Version") -> bool:
        """Whether someone who asks for this version gets it from `release`; a vendor's build counts."""
        if release.numbers[: len(self.numbers)] != self.numbers:
            return False
        return self.suffix in ("", release.suffix)

    def at_least(self, bound: "Version") -> bool:
        return self.numbers >= bound.numbers

    def at_most(self, bound: "Version") -> bool:
        """Inclusive: 1.34.3 is at most 1.34."""
        return self.numbers[: len(bound.numbers)] <= bound.numbers


def newest(releases: Iterable[Version]) -> Version | None:
    return max(releases, key=lambda release: release.numbers, default=None)


def closest(wanted: Version, releases: Iterable[Version]) -> Version | None:
    """The nearest patch of the same minor, else the newest patch of the nearest minor."""

    def distance(release: Version) -> tuple[int, ...]:
        patch = release.patch or 0
        same_minor = release.numbers[:2] == wanted.numbers[:2]
        return (
            abs(release.major - wanted.major),
            abs(release.minor - wanted.minor),
            -release.minor,
            abs(patch - wanted.patch) if same_minor and wanted.patch is not None else 0,
            -patch,
        )

    return min(releases, key=distance, default=None)
