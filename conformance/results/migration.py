"""Recovers typed results from the sentences that earlier releases stored. No other code may read those."""

import re

from conformance.base.errors import Failure, SkipKind
from conformance.results.model import FAILING, CaseResult, DefectNote, Outcome, Skip

_SKIPS = {
    SkipKind.RELEASE: r"^Describes Kubernetes ",
    SkipKind.GATE: r"; this is \S+$| (has|has no|cannot set) feature gate \w+",
}
_TRAIL = re.compile(r"\n(?:Last changes of .*|Its last events):(?:\n  .*)*")
_REMARK = re.compile(
    r"^Its runs differ \(.*?\): |\n(This is not, or not only, the known|The fault:|Not counted after it:).*"
)


def add_typed_fields(case: CaseResult) -> None:
    """Fill in `is_unfinished`, `skip`, `defect`, `failures` and the timeline's failed step."""
    case.is_unfinished = case.headline == "The run ended before this case did."
    if case.outcome == Outcome.SKIPPED:
        kinds = (kind for kind, pattern in _SKIPS.items() if re.search(pattern, case.headline))
        case.skip = Skip(next(kinds, SkipKind.OTHER))
    text = _REMARK.sub("", case.reason)
    if case.outcome == Outcome.KNOWN_DEFECT:
        text = text.partition("\n")[2]
        summary = re.sub(r" \((unreported|https?://\S+)\)$", "", case.headline)
        case.defect = case.defect or DefectNote("", summary, upstream="".join(case.upstream[-1:]))
    if case.defect:
        case.defect.id = case.defect.summary
    if case.outcome in (*FAILING, Outcome.KNOWN_DEFECT):
        trail, invariant = "".join(_TRAIL.findall(text)).strip(), re.match(r".*\(invariant (\S+)\)", text)
        case.failures = [Failure(_TRAIL.sub("", text), trail, invariant[1] if invariant else "")]
    if case.timeline and (unmet := case.timeline["unmet"]):
        later = (step for step in case.timeline["steps"] if step["t"] >= unmet["since"])
        if failed := next((step for step in later if step["text"].startswith("expect ")), None):
            failed["has_failed"] = True


def case_of_bundle(failure_txt: str) -> CaseResult:
    """Return the result that a bundle's failure.txt describes."""
    head, _, rest = failure_txt.partition("\n\n")
    title, _, meaning = head.partition("\n")
    id, _, outcome = title.rpartition(": ")
    case = CaseResult(id, outcome=outcome, meaning=meaning, reason=rest.rpartition("\n\nRerun: ")[0].lstrip())
    add_typed_fields(case)
    return case


def case_of_finding(steps_txt: str) -> CaseResult:
    """Return the result that a finding's steps.txt describes."""
    summary, *lines = steps_txt.splitlines() or [""]
    seen = [line for line in lines if not line.partition(". ")[0].isdecimal()]
    case = CaseResult("", outcome=Outcome.FAILED, meaning=summary, reason="\n".join(seen) or summary)
    add_typed_fields(case)
    return case
