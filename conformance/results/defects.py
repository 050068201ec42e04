"""Known defects, and the outcome that they give a case."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from conformance.base.components import ETCD, KUBE_COMPONENTS
from conformance.base.gates import Gates, format_gates
from conformance.base.versions import Version
from conformance.history.invariants import INVARIANTS
from conformance.results.model import CaseResult, Outcome

UNREPORTED = "unreported"


@dataclass(frozen=True)
class ReleaseRange:
    """Releases from `first` up to, but without, `fixed`. None leaves that end open."""

    first: Version | None
    fixed: Version | None

    def __contains__(self, release: Version) -> bool:
        has_begun = self.first is None or self._has_reached(release, self.first)
        return has_begun and not (self.fixed and self._has_reached(release, self.fixed))

    def _has_reached(self, release: Version, bound: Version) -> bool:
        """Suffixes tell builds of one release apart only in a span that names one."""
        if any(each and each.suffix for each in (self.first, self.fixed)):
            return release.rank >= bound.rank
        return release.at_least(bound)


@dataclass(frozen=True)
class Defect:
    scenario: str
    """An id, with or without parameters, or a pattern as for --only."""
    affected: tuple[ReleaseRange, ...]
    upstream: str
    fails: tuple[str, ...]
    """How each expected failure begins; * stands for any text."""
    intermittent: bool
    summary: str
    place: str
    """The file and line that list it."""
    of_autoscaler: bool = False
    """The releases are then the autoscaler's, and not those of Kubernetes."""
    found_as: tuple[str, ...] = ()
    """The ids under which `explore` finds it; * stands for any text."""
    traits: tuple[str, ...] = ()
    """What a finding's shrunk case must have, to be this one."""
    gate: str = ""
    """With this gate alike on both sides, a difference must go away, to be this one."""
    is_deliberate: bool = False
    """It is then no defect, and `affected` are the releases that have the new behaviour."""
    effect: str = ""
    triggers: tuple[str, ...] = ()
    """These two are names in defect-terms.yaml."""
    gates: tuple[str, ...] = ()
    """It shows only with all of these on. `with_needs` adds those of its triggers and its case."""
    component: str = ""
    """The program that has the defect, if the entry says."""
    controllers: tuple[str, ...] = ()
    """It shows only if all of these run. `with_needs` takes them from its case."""
    cure: Gates = field(default_factory=dict, hash=False)
    """With these set so, it does not show."""
    workaround: str = ""
    id: str = ""
    """The name by which a user accepts the defect. All entries of one defect have the same id."""
    earlier_id: str = ""
    """The id that release 0.1.0 showed for this entry, which users' --accepted files may still have."""

    def affects(self, release: Version | None) -> bool:
        """A build with no version has only the defects that every release has."""
        return any(release in span if release else span == ReleaseRange(None, None) for span in self.affected)

    def explains(self, finding: str) -> bool:
        # How long a wait took is no part of a bug, but comes along when a message is copied.
        patterns = (re.sub(r"\bafter [0-9.]+ s\b", "after * s", pattern) for pattern in self.fails)
        patterns = (each for pattern in patterns for each in (pattern, _in_todays_words(pattern)))
        if broken := next((each for each in INVARIANTS if f"(invariant {each.name})" in finding), None):
            patterns = (each for each in patterns if broken.name in each or broken.demand in each)
        expressions = (".*?".join(map(re.escape, pattern.split("*"))) for pattern in patterns)
        return any(re.match(expression, finding, re.DOTALL) for expression in expressions)

    def is_found_as(self, id: str) -> bool:
        """A crash or a broken invariant is known only by a pattern that spells out which."""
        kind, _, cause = id.partition(".")
        named = {"crash": [ETCD, *KUBE_COMPONENTS], "invariant": [cause.partition(".")[0]]}.get(kind, [""])
        return any(fnmatchcase(id, each) and any(name in each for name in named) for each in self.found_as)

    def fix_after(self, release: Version) -> Version | None:
        """The first good release that follows this affected one."""
        return next((span.fixed for span in self.affected if release in span), None)

    def __str__(self) -> str:
        return f"{self.summary} ({self.upstream})" if self.summary else self.upstream


def _in_todays_words(pattern: str) -> str:
    """Users' files quote the messages of released versions."""
    return pattern.replace("witness", "sentinel").replace("played", "fake")


def apply_known_defects(
    outcome: Outcome,
    reason: str,
    findings: Sequence[str],
    listed: Sequence[Defect],
    departures: Sequence[str] = (),
) -> tuple[Outcome, str]:
    """The outcome and reason of a case, given the defects that are listed for it on its release."""
    if outcome == Outcome.PASSED and (due := [defect for defect in listed if not defect.intermittent]):
        if departures:
            names = ", ".join(departures)
            return (
                outcome,
                f"A listed defect did not show, which may be due to the setting of {names}: {due[0]}",
            )
        return Outcome.FIXED, f"A listed defect did not show: {due[0]}"
    if outcome != Outcome.FAILED or not listed:
        return outcome, reason
    if not (cause := cause_of(findings, listed)):
        return (
            outcome,
            f"{reason}\nThis is not, or not only, the known defect, which reads: {listed[0].fails[0]}",
        )
    return Outcome.KNOWN_DEFECT, f"{cause}\n{reason}"


def cause_of(findings: Sequence[str], listed: Sequence[Defect]) -> Defect | None:
    """That of the first finding, if every one has a listed cause."""
    causes = [next((defect for defect in listed if defect.explains(each)), None) for each in findings]
    return causes[0] if causes and None not in causes else None


def without_false_fixes(cases: Sequence[CaseResult]) -> list[CaseResult]:
    """A defect that the same scenario shows with other gates has been avoided, not fixed."""
    shown: dict[tuple[str, str], set[str]] = defaultdict(set)
    for case in cases:
        if case.outcome == Outcome.KNOWN_DEFECT:
            shown[case.id.partition("[")[0], case.version].add(format_gates(case.gates))

    def settled(case: CaseResult) -> CaseResult:
        others = shown[case.id.partition("[")[0], case.version] - {format_gates(case.gates)}
        if case.outcome != Outcome.FIXED or not others:
            return case
        reason = f"Its gates avoid a listed defect, which shows with {min(others)}."
        return replace(case, outcome=Outcome.PASSED.value, reason=reason)

    return list(map(settled, cases))
