"""Known defects, and the outcome that they give a case."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from conformance.base.components import ETCD, KUBE_COMPONENTS
from conformance.base.errors import Failure
from conformance.base.gates import Gates
from conformance.base.versions import Version
from conformance.history.invariants import INVARIANTS
from conformance.results.model import Outcome

UNREPORTED = "unreported"


@dataclass(frozen=True)
class ReleaseRange:
    """The releases from `first` up to but not including `fixed`. None leaves that end open."""

    first: Version | None
    fixed: Version | None

    def __contains__(self, release: Version) -> bool:
        has_begun = self.first is None or self._has_reached(release, self.first)
        return has_begun and not (self.fixed and self._has_reached(release, self.fixed))

    def _has_reached(self, release: Version, bound: Version) -> bool:
        """Compare with a bound. A suffix such as -rc.1 counts only if one of the bounds has a suffix."""
        if any(each and each.suffix for each in (self.first, self.fixed)):
            return release.rank >= bound.rank
        return release.at_least(bound)


@dataclass(frozen=True)
class Defect:
    """An entry of a known-defects file. defects_file.py describes the fields that users write."""

    scenario: str
    affected: tuple[ReleaseRange, ...]
    upstream: str
    summary: str
    place: str
    """The file and line that list it."""
    fails: tuple[str, ...] = ()
    intermittent: bool = False
    of_autoscaler: bool = False
    """Whether `affected` lists releases of the autoscaler instead of Kubernetes."""
    found_as: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()
    gate: str = ""
    is_deliberate: bool = False
    """Whether Kubernetes made this change on purpose. If so, `affected` lists the releases that have it."""
    up_to: float = 0
    effect: str = ""
    triggers: tuple[str, ...] = ()
    gates: tuple[str, ...] = ()
    """The gates that the defect needs on. `with_needs` adds the gates that its triggers and its case need."""
    component: str = ""
    controllers: tuple[str, ...] = ()
    """The controllers that must run for the defect to show. `with_needs` takes them from its case."""
    cure: Gates = field(default_factory=dict, hash=False)
    workaround: str = ""
    id: str = ""
    earlier_id: str = ""
    """The id that release 0.1.0 showed for this entry, which users' --accepted files may still have."""

    def affects(self, release: Version | None) -> bool:
        """Return whether the release has this defect. For None, only a defect of all releases counts."""
        return any(release in span if release else span == ReleaseRange(None, None) for span in self.affected)

    def explains(self, text: str, invariant: str = "") -> bool:
        """Return whether a `fails` pattern matches. If an invariant broke, it must name or quote that one."""
        # Users copy whole messages into patterns, including how long a wait happened to take.
        patterns = [re.sub(r"\bafter [0-9.]+ s\b", "after * s", pattern) for pattern in self.fails]
        # A pattern may quote a failure as an older version of the suite worded it.
        patterns += [each.replace("witness", "sentinel").replace("played", "fake") for each in patterns]
        if broken := next((each for each in INVARIANTS if each.name == invariant), None):
            patterns = [each for each in patterns if broken.name in each or broken.demand in each]
        expressions = (".*?".join(map(re.escape, pattern.split("*"))) for pattern in patterns)
        return any(re.match(expression, text, re.DOTALL) for expression in expressions)

    def is_found_as(self, id: str) -> bool:
        """Return whether a `found_as` pattern matches the id. The pattern must name what crashed or broke."""
        kind, _, cause = id.partition(".")
        named = {"crash": [ETCD, *KUBE_COMPONENTS], "invariant": [cause.partition(".")[0]]}.get(kind, [""])
        return any(fnmatchcase(id, each) and any(name in each for name in named) for each in self.found_as)

    def fix_after(self, release: Version) -> Version | None:
        """Return the first release after this affected one that has the fix."""
        return next((span.fixed for span in self.affected if release in span), None)

    def __str__(self) -> str:
        return f"{self.summary} ({self.upstream})" if self.summary else self.upstream


def apply_known_defects(
    outcome: Outcome, failures: Sequence[Failure], listed: Sequence[Defect], has_own_settings: bool = False
) -> tuple[Outcome, Defect | None]:
    """Return a case's outcome given the defects that are listed for it, and the defect that bears on it.

    A failed case is `known-defect` only if listed defects explain all of its failures. A pass is `fixed` only
    with default settings, since the user's settings may avoid the defect.
    """
    if outcome == Outcome.PASSED and (due := [defect for defect in listed if not defect.intermittent]):
        return outcome if has_own_settings else Outcome.FIXED, due[0]
    if outcome != Outcome.FAILED or not listed:
        return outcome, None
    causes = [
        next((defect for defect in listed if defect.explains(str(each), each.invariant)), None)
        for each in failures
    ]
    return (Outcome.KNOWN_DEFECT, causes[0]) if causes and all(causes) else (outcome, listed[0])
