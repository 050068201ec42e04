"""Joins the verdicts of the hops of an upgrade over several minors."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.verdict.evidence import Evidence, NotRun, Section, Why
from conformance.verdict.findings import Check, Finding, Unchecked, Verdict


def joined(evidence: Evidence, hops: Sequence[Verdict]) -> Verdict:
    """Return the verdict on the whole way. What blocks one hop blocks it, even if a later hop fixes that."""
    if hops[-1].evidence.new != evidence.new:
        hops[-1].findings[Section.DOUBTS].append(Unchecked(Check.LATER_HOPS, NotRun(Why.REFUSED)))
    findings: dict[Section, list[Finding]] = {section: [] for section in Section}
    for hop in hops:
        for section, own in hop.findings.items():
            findings[section] += [each for each in own if each not in findings[section]]
    return replace(
        hops[-1],
        evidence=evidence,
        findings=findings,
        reasons={id: reason for hop in hops for id, reason in hop.reasons.items()},
        unused_patterns=[
            each for each in hops[0].unused_patterns if all(each in hop.unused_patterns for hop in hops)
        ],
        hops=hops,
    )
