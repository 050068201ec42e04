"""Finds the patch release with the fewest blockers for this user. Only the known-defects files are used.

The candidates are the releases at which a listed defect begins or ends, even if no source has them. None of
them is run, so the user still has to qualify the recommended one. The defects that a patch brings count too.
"""

from collections.abc import Callable, Iterator, Sequence

from conformance.verdict.defects import why_spared
from conformance.verdict.evidence import Evidence, ListedDefect, Listing, NotRun
from conformance.verdict.findings import DefectFinding, Finding, Recommendation
from conformance.workloads.matching import Workloads


def recommend(
    evidence: Evidence,
    workloads: Workloads,
    blockers: Sequence[Finding],
    is_accepted: Callable[[Finding], object],
) -> Recommendation | None:
    """Return the newest of the later patches with the fewest blockers, or None if none beats the tested one.

    Earlier patches are never recommended, since they lack fixes that the files do not list.
    """
    today = {each.id for each in blockers if isinstance(each, DefectFinding)}

    def blocking(patch: str) -> Iterator[str]:
        for defect in [] if isinstance(evidence.defects, NotRun) else evidence.defects:
            listing = defect.on_patches.get(patch, defect.new)
            if not (listing and listing.can_be_met) or why_spared(listing, evidence, workloads):
                continue
            is_brought = patch in defect.on_patches and _is_new(defect, listing, evidence.gate)
            if defect.id in today or (
                is_brought and not is_accepted(DefectFinding(defect.id, listing, None, None))
            ):
                yield defect.id

    candidates = {patch: set(blocking(patch)) for patch in reversed(evidence.later_patches)}
    best = min(candidates, key=lambda patch: len(candidates[patch]), default=None)
    if best is None or len(candidates[best]) >= len(today):
        return None
    return Recommendation(best, sorted(today - candidates[best]), sorted(candidates[best] - today))


def _is_new(defect: ListedDefect, listing: Listing, gate: str | None) -> bool:
    if gate:
        return gate in listing.note.gates
    return not (defect.old and defect.old.can_be_met)
