"""Parses and orders release numbers, as people write them and as programs print them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from natsort import natsort_key

from conformance.base.errors import UsageError

_PATTERN = re.compile(
    r"[vV]?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4})([-+][0-9A-Za-z][0-9A-Za-z.+_-]*)?)?", re.ASCII
)
_PRE_RELEASE = re.compile(r"-(alpha|beta|rc)\.\d+")


@dataclass(frozen=True)
class Version:
    """A release such as 1.34.3 or 1.38.0-rc.1. With no patch number, it stands for a whole minor version."""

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

    @property
    def is_pre_release(self) -> bool:
        """Tell whether this is an alpha, beta or rc. A vendor's suffix, such as -gke.100, is none of them."""
        return bool(_PRE_RELEASE.match(self.suffix))

    @property
    def upstream(self) -> "Version":
        """Return the release that a vendor's build is made from: 1.34.2 for 1.34.2-gke.1000 or +k3s1."""
        pre_release = _PRE_RELEASE.match(self.suffix)
        return Version(self.major, self.minor, self.patch, pre_release[0] if pre_release else "")

    @property
    def rank(self) -> tuple[object, ...]:
        """Return a sort key that gives the order 1.38.0-rc.2, 1.38.0-rc.10, 1.38.0, 1.38.0+vendor.1."""
        parts = re.findall(r"\d+|[a-zA-Z]+", self.suffix)
        return (self.numbers, not self.is_pre_release, natsort_key(parts))

    def whole_minor(self, offset: int = 0) -> "Version":
        return Version(self.major, self.minor + offset)

    def covers(self, release: "Version") -> bool:
        """Tell whether `release`, which may be a vendor's build, satisfies a request for this version."""
        if release.numbers[: len(self.numbers)] != self.numbers:
            return False
        if self.suffix:
            return self.suffix in (release.suffix, release.suffix.partition("+")[0])
        return self.patch is None or not release.is_pre_release

    def at_least(self, bound: "Version") -> bool:
        """Return whether this is `bound` or later. Suffixes are ignored: 1.34.0-rc.1 counts as 1.34.0."""
        return self.numbers >= bound.numbers

    def at_most(self, bound: "Version") -> bool:
        """Return whether this is `bound` or earlier. 1.34.3 is at most 1.34, which has no patch number."""
        return self.numbers[: len(bound.numbers)] <= bound.numbers


def newest(releases: Iterable[Version]) -> Version | None:
    return max(releases, key=lambda release: release.rank, default=None)


def closest(wanted: Version, releases: Iterable[Version]) -> Version | None:
    """Return the nearest patch of the wanted minor version, or else the newest patch of the nearest minor."""

    def distance(release: Version) -> tuple[int, ...]:
        patch = release.patch or 0
        same_minor = release.numbers[:2] == wanted.numbers[:2]
        return (
            abs(release.major - wanted.major),
            abs(release.minor - wanted.minor),
            -release.minor,
            abs(patch - wanted.patch) if same_minor and wanted.patch is not None else 0,
            -patch,
            release.is_pre_release,
        )

    return min(sorted(releases, key=lambda release: release.rank, reverse=True), key=distance, default=None)


def minors_between(first: Version, last: Version) -> list[Version]:
    """Return the minors that an upgrade or a downgrade passes through, in that order, without its ends."""
    step = 1 if last.minor >= first.minor else -1
    return [Version(first.major, minor) for minor in range(first.minor + step, last.minor, step)]


def reports_progress(etcd: Version) -> bool:
    """Return whether etcd reports watch progress, which streamed lists and consistent cache reads need."""
    return etcd.at_least(Version(3, 5, 13) if etcd.at_least(Version(3, 5)) else Version(3, 4, 31))
