"""Puts the findings of the cost step into words, and its figures into a chart and into qualification.json."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from conformance.base.components import KUBE_COMPONENTS
from conformance.base.intervals import Rise, trimmed_mean
from conformance.base.text import count_of
from conformance.compare.costs import CostFigure, Standing, cost_figures
from conformance.results.cost import (
    ALL_WORKLOADS,
    ALLOCATIONS,
    ATTEMPTS,
    CPU,
    GOROUTINES,
    HEAP,
    REQUESTS,
    Breach,
    CostResult,
    Hitch,
    Unmeasured,
)
from conformance.verdict.evidence import COST_FOLDER, Evidence
from conformance.verdict.findings import CostFinding, CostTrouble

_MORE = {
    CPU: "uses more CPU",
    ALLOCATIONS: "allocates more",
    ATTEMPTS: "makes more scheduling attempts",
    HEAP: "leaks memory",
    GOROUTINES: "leaks goroutines",
    REQUESTS: "sends more {request} requests",
}
_NOUNS = {
    CPU: "CPU",
    ALLOCATIONS: "allocations",
    ATTEMPTS: "scheduling attempts",
    HEAP: "memory kept",
    GOROUTINES: "goroutines kept",
    REQUESTS: "{request} requests",
}


class Words(NamedTuple):
    summary: str
    detail: str
    headline: str
    workloads: list[str]


class Bars(NamedTuple):
    """One cell of the chart: the cost before and after, each as a share of the larger."""

    before: float
    after: float
    label: str
    title: str
    is_regressed: bool


class CostChart(NamedTuple):
    title: str
    rows: dict[str, list[Bars | None]]
    """For each workload, a cell for each component."""


def cost_words(finding: CostFinding | Breach | Unmeasured, evidence: Evidence) -> Words:
    result = evidence.cost
    assert isinstance(result, CostResult)
    if isinstance(finding, Breach):
        return _of_breach(finding, evidence)
    if isinstance(finding, CostFinding):
        return _of_figure(finding, result)
    detail = "The time ran out. Give more --minutes." if finding.hitch == Hitch.NO_TIME else finding.message
    if finding.hitch == Hitch.TOO_FEW_PODS:
        return Words("Too few pods ran to show whether the API server leaks.", "", "", [])
    summary = f"The cost of workload {finding.workload} was not measured."
    return Words(summary, detail, "The cost step left something unmeasured.", [finding.workload])


def cost_facts(finding: CostFinding | Breach | Unmeasured, evidence: Evidence) -> dict[str, Any]:
    if not isinstance(finding, CostFinding):
        return {"workload": finding.workload or None}
    assert isinstance(evidence.cost, CostResult)
    facts = _as_json(finding.figure)
    if blame := evidence.cost.blames.get(finding.id):
        facts |= {"functions": blame.functions, "profiles": [f"{COST_FOLDER}/{each}" for each in blame.files]}
    return facts


def costs_as_json(evidence: Evidence) -> list[dict[str, Any]]:
    series = evidence.cost.series if isinstance(evidence.cost, CostResult) else []
    return list(map(_as_json, cost_figures(series)))


def cost_summary(result: CostResult) -> str:
    workloads = count_of(len({each.workload for each in result.series} - {ALL_WORKLOADS}), "workload")
    return f"The cost of {workloads} was compared on {result.nodes} fake nodes, in {result.seconds:.0f} s."


def cost_charts(result: CostResult) -> Iterator[CostChart]:
    """Yield a chart for each quantity. The requests of all verbs and resources share one."""
    figures = cost_figures(result.series)
    for quantity, noun in _NOUNS.items():
        own = [each for each in figures if each.series.quantity == quantity]
        rows = {
            workload: [
                _bars(
                    [
                        each
                        for each in own
                        if (each.series.workload, each.series.component) == (workload, name)
                    ]
                )
                for name in KUBE_COMPONENTS
            ]
            for workload in dict.fromkeys(each.series.workload for each in own)
        }
        if rows:
            title = noun.format(request="API")
            yield CostChart(f"{title[0].upper()}{title[1:]} for each pod", rows)


def _bars(figures: list[CostFigure]) -> Bars | None:
    if not figures:
        return None
    first = figures[0]
    before, after = sum(each.before for each in figures), sum(each.after for each in figures)
    # A cost near zero gets a short bar, so that noise does not look like a change.
    top = max(before, after, first.rule.floor if first.rule.is_ratio else 5 * first.rule.limit)
    label = f"{_amount(first, before)} \N{RIGHTWARDS ARROW} {_amount(first, after)}"
    title = _change(first) if len(figures) == 1 else ""
    is_regressed = any(each.standing == Standing.REGRESSED for each in figures)
    return Bars(max(before, 0) / top, max(after, 0) / top, label, title, is_regressed)


def _of_figure(finding: CostFinding, result: CostResult) -> Words:
    figure, series = finding.figure, finding.figure.series
    request = " ".join(series.metric.split(":")[1:])
    more, noun = (words[series.quantity].format(request=request) for words in (_MORE, _NOUNS))
    facts = result.workloads.get(series.workload)
    where = f"under workload {series.workload}" if facts else "over all workloads"
    amounts = f"{_amount(figure, figure.after)} for each pod, against {_amount(figure, figure.before)}"
    details = [f"{facts.summary}."] if facts and facts.summary else []
    if finding.trouble == CostTrouble.BOTH_LEAK:
        headline = f"On both sides, {series.component} {more}"
    elif finding.trouble == CostTrouble.GROWS_FASTER and facts:
        headline = f"With the size of a workload, the {noun} of {series.component} grew faster than before"
        small = (_amount(figure, trimmed_mean(each)) for each in (series.small_after, series.small_before))
        details.append(
            f"That is at size {facts.size}. At size {facts.small_size} it is {' against '.join(small)}."
        )
    elif finding.trouble == CostTrouble.UNSURE:
        headline = f"It is not certain whether {series.component} {more}"
        details.append(f"{_change(figure)} The limit is {_rise(figure, figure.rule.limit)}.")
    else:
        headline = f"{series.component} {more}"
        details.append(_change(figure))
    if finding.change:
        details.append(f"This is deliberate: {finding.change.summary}.")
    if blame := result.blames.get(finding.id):
        grown = ", ".join(f"{name} (+{_amount(figure, rise)})" for name, rise in blame.functions.items())
        files = " and ".join(f"{COST_FOLDER}/{each}" for each in blame.files)
        details.append(f"These functions grew most: {grown or 'none'}. The profiles are {files}.")
    summary = f"{headline} {where}: {amounts}."
    return Words(summary, " ".join(details), f"{headline}.", [f"workload {series.workload}"] if facts else [])


def _of_breach(breach: Breach, evidence: Evidence) -> Words:
    where = evidence.new if breach.on_new else evidence.old
    if breach.on_old and breach.on_new:
        where = "both sides"
    if breach.workload:
        summary = f"On {where}, a gauge of the scheduler was wrong after workload {breach.workload}."
        return Words(
            summary, breach.text, f"On {where}, a gauge of waiting pods does not return to zero.", []
        )
    outcome = "was broken" if breach.is_judged else "could not be judged"
    summary = f"On {where}, the invariant {breach.check} {outcome} under load."
    return Words(summary, f"{breach.text} The history is in the folder {COST_FOLDER}.", summary, [])


def _change(figure: CostFigure) -> str:
    value, low, high = (_rise(figure, each) for each in figure.rise)
    return f"The change is {value} (95 % interval {low} to {high}, from {count_of(figure.rounds, 'round')})."


def _rise(figure: CostFigure, value: float) -> str:
    if figure.rule.is_ratio:
        return f"{100 * (value - 1):+.0f} %"
    return f"{'+' if value >= 0 else ''}{_amount(figure, value)}"


def _amount(figure: CostFigure, value: float) -> str:
    quantity = figure.series.quantity
    if quantity == HEAP:
        return f"{value / 1000:z.1f} kB"
    if quantity == ALLOCATIONS:
        return f"{value:z,.0f}"
    return f"{value:z.2f} ms" if quantity == CPU else f"{value:z.2f}"


def _as_json(figure: CostFigure) -> dict[str, Any]:
    def rounded(rise: Rise | None) -> dict[str, float] | None:
        return {name: round(value, 3) for name, value in rise._asdict().items()} if rise else None

    return {
        "workload": figure.series.workload,
        "component": figure.series.component,
        "metric": figure.series.metric,
        "before": round(figure.before, 3),
        "after": round(figure.after, 3),
        "regressed": figure.standing == Standing.REGRESSED,
        "ratio" if figure.rule.is_ratio else "difference": rounded(figure.rise),
        "growth": rounded(figure.growth),
        "rounds": figure.rounds,
    }
