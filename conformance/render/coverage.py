"""Says what a qualification has checked, and its limits. None of this decides the verdict."""

from collections.abc import Iterator, Mapping

from conformance.base.ids import GATE_COST, GATE_FLIP
from conformance.base.text import count_of
from conformance.compare.flips import flip_pairs
from conformance.render import advice
from conformance.render.costs import cost_summary
from conformance.render.findings import Item
from conformance.render.preflight import preflight_summary
from conformance.render.rehearsal import RehearsalPage
from conformance.results.cost import CostResult
from conformance.results.model import Outcome, Report
from conformance.results.rehearsal import Rehearsal
from conformance.verdict.evidence import (
    KUBEADM,
    SKEW,
    UPGRADE,
    Evidence,
    PreflightResult,
    QualifyStep,
    SearchResult,
    Section,
    SnapshotAnswers,
)
from conformance.verdict.findings import Verdict

_OF_A_GATE = {
    GATE_FLIP: "The gate on, off and on again under traffic",
    UPGRADE: "Upgrade, downgrade and upgrade under traffic",
    SKEW: "Version skew",
    GATE_COST: "Scheduling is slowed by less than 20 %",
}
_PODS = {"no_volume": "without volumes", "volume": "with a volume"}
# A smaller difference in API calls per pod is noise from timers and write conflicts.
_LEAST_CALLS = 0.5


def checked(verdict: Verdict) -> Iterator[Item]:
    evidence = verdict.evidence
    before, after, lifecycle = evidence.before, evidence.after, evidence.lifecycle
    for each in evidence.releases:
        if each.source:
            facts = {"release": each.id, "source": each.source}
            yield Item("source", f"Kubernetes {each.id} came from --source {each.source}.", facts=facts)
    result = evidence.preflight
    if isinstance(result, PreflightResult) and (summary := preflight_summary(evidence, result)):
        yield Item("preflight", summary)
    if evidence.has_baseline:
        yield Item("baseline", f"Results of {evidence.old} are from your --baseline.")
    if evidence.cached_cases:
        cached = count_of(evidence.cached_cases, "result")
        yield Item("cache", f"The cache had {cached} of {evidence.old}, with the same programs and options.")
    where = ", on kind" if evidence.is_on_kind else ""
    ids = ("on", "off") if evidence.gate else ("to", "from")
    for id, name, report in zip(ids, (evidence.new, evidence.old), (after, before), strict=True):
        if isinstance(report, Report):
            is_part = (
                not evidence.gate
                and isinstance(after, Report)
                and len(report.scenarios) < len(after.scenarios)
            )
            others = f"The other cases passed on {evidence.new}, and no defect of {name} is listed for them."
            tally = report.tally or "no case was needed"
            details = [*([others] if is_part else []), *advice.of_real_nodes(report)]
            yield Item(id, f"The core profile on {name}{where}: {tally}.", " ".join(details))
    if evidence.gate and isinstance(before, Report) and isinstance(after, Report):
        pairs = count_of(len(flip_pairs(Report(scenarios=before.scenarios + after.scenarios))))
        changed = len(verdict.findings[Section.CHANGES])
        yield Item("differences", f"{pairs} ran with the gate off and on. It changes {changed} of them.")
    if isinstance(lifecycle, Report) and evidence.gate:
        for id, title in _OF_A_GATE.items():
            yield Item(id, f"{title}: {Report(scenarios=lifecycle.cases_of(id)).tally or 'not run'}.")
        for case in lifecycle.cases_of(GATE_COST):
            yield from _cost(case.figures)
    elif isinstance(lifecycle, Report):
        yield Item("upgrade", f"Upgrade, rollback and skew under traffic{where}: {lifecycle.tally}.")
        for case in lifecycle.cases_of(KUBEADM):
            yield Item(
                "kubeadm", f"Of those, the upgrade with kubeadm, etcd and the kubelets: {case.outcome}."
            )
    if isinstance(answers := evidence.snapshot, SnapshotAnswers):
        compared = f"{answers.compared} of your {count_of(answers.asked, 'workload')}"
        yield Item("snapshot", f"{compared} could be compared: {len(answers.moved)} may go elsewhere.")
    if isinstance(rehearsal := evidence.rehearsal, Rehearsal) and rehearsal.finished:
        page = RehearsalPage(rehearsal, "")
        yield Item("rehearsal", f"{page.subject}. {page.answer}. {page.tally}", page.faked)
    if isinstance(cost := evidence.cost, CostResult) and cost.series:
        yield Item("cost", cost_summary(cost), "Its provisioner and attacher were fake too, and no pod ran.")
    if isinstance(search := evidence.search, SearchResult) and search.questions:
        differences = count_of(len(search.findings), "difference")
        summary = f"Both schedulers were asked where {search.questions:,} pods may go: {differences}."
        yield Item("search", summary)
    if isinstance(disturbed := evidence.disturbed, Report) and (counts := disturbed.disturbance):
        sample = count_of(len(disturbed.undisturbed))
        summary = f"Faults were injected at {counts['fired']} of {counts['points']:,} points in {sample}."
        yield Item("disturbances", summary)


def limits(evidence: Evidence) -> Iterator[Item]:
    if evidence.unused_settings:
        names = ", ".join(evidence.unused_settings)
        yield Item("settings", f"These settings were ignored, since only `run` uses them: {names}.")
    if isinstance(after := evidence.after, Report):
        configured = {field: after.configured(field) for field in ("turned_off", "left_out")}
        yield from (Item("settings", line) for line in advice.not_checked(configured))
        yield from (Item("etcd", line) for line in advice.of_old_etcd(after))
        for cases in advice.by_reason(after, Outcome.SKIPPED):
            if not cases[0].is_of_other_release:
                yield Item("skipped", f"{count_of(len(cases))} skipped: {cases[0].headline}")
    if evidence.steps:
        yield Item("steps", f"Steps other than {', '.join(evidence.steps)} were not run.")
    if evidence.only:
        yield Item("selection", f"Cases other than {', '.join(evidence.only)} were not run.")
    if evidence.cost_only:
        yield Item("cost-selection", f"Workloads other than {', '.join(evidence.cost_only)} were not run.")
    if evidence.is_tuned and evidence.steps != (QualifyStep.PREFLIGHT,):
        summary = "The control plane had tuned settings, not yours. Give --cluster-config or --stock."
        yield Item("settings", summary)
    if isinstance(report := evidence.lifecycle, Report) and report.flips_without_gate:
        programs = ", ".join(sorted({each for own in report.flips_without_gate.values() for each in own}))
        yield Item("upgrade", f"During upgrades, these programs could not set the gate as asked: {programs}.")
    if isinstance(search := evidence.search, SearchResult) and search.seen_once:
        summary = f"The search saw {count_of(len(search.seen_once), 'symptom')} that it could not reproduce."
        yield Item("seen-once", summary, " ".join(search.seen_once[:3]))
    if isinstance(search, SearchResult) and search.new_fields:
        summary = (
            f"The search does not vary {count_of(len(search.new_fields), 'new field')} of pods and nodes."
        )
        yield Item("new-fields", summary, ", ".join(search.new_fields), facts={"fields": search.new_fields})
    disturbed = evidence.disturbed if isinstance(evidence.disturbed, Report) else Report()
    if errors := disturbed.counts[Outcome.ERROR] - len(disturbed.unfinished):
        yield Item("disturbed-errors", f"{count_of(errors)} with an injected fault could not be judged.")


def _cost(figures: Mapping[str, float]) -> Iterator[Item]:
    if "attempt_latency_ms_ratio.low" in figures:
        on_ms, off_ms = figures["attempt_latency_ms.on"], figures["attempt_latency_ms.off"]
        ratio = {each: figures[f"attempt_latency_ms_ratio.{each}"] for each in ("median", "low", "high")}
        summary = "Latency, on against off: {median:.2f} times (95 % interval {low:.2f} to {high:.2f})."
        detail = f"{on_ms:.2f} ms against {off_ms:.2f} ms an attempt, in {figures['pairs']:g} round pairs."
        yield Item("latency", summary.format(**ratio), detail, facts=ratio)
    for kind, words in _PODS.items():
        on, off = (
            {name.removeprefix(stem): count for name, count in figures.items() if name.startswith(stem)}
            for stem in (f"api_calls_per_pod.{kind}.gate_on.", f"api_calls_per_pod.{kind}.gate_off.")
        )
        if on and off:
            added = {call: round(on.get(call, 0) - off.get(call, 0), 2) for call in sorted({*on, *off})}
            added = {call: count for call, count in added.items() if abs(count) >= _LEAST_CALLS}
            calls = ", ".join(f"{count:+g} {call}" for call, count in added.items()) or "none"
            summary = f"API calls added for each pod {words}: {calls}."
            yield Item(f"api-calls-{kind}", summary, facts={"added": added})
