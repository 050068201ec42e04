"""How the samples of the cost step become blockers, doubts and warnings."""

import random
from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from conformance.compare.costs import Standing, cost_figures
from conformance.render.qualification import Page
from conformance.results.cost import Blame, Breach, CostResult, CostSeries, Hitch, Unmeasured, WorkloadFacts
from conformance.verdict.evidence import DeliberateChange, Evidence, NotRun, Why
from conformance.verdict.judging import verdict
from conformance.workloads.matching import Workloads
from tests.support.evidence import CLEAN

SCHEDULER, GET = "kube-scheduler", "requests:GET:nodes"


def series(metric, before, after, rounds=3, small=None, workload="web"):
    sizes = [[each] * rounds for each in (before, after, *(small or ()))]
    return CostSeries(workload, SCHEDULER, metric, *sizes)


STEADY = series("attempts", 1, 1)


def evidence_of(*own, changes=(), **fields):
    facts = {"web": WorkloadFacts("Pods <b>come</b>", 100, 25)}
    return replace(
        CLEAN, cost=CostResult(200, facts, [STEADY, *own], **fields), deliberate_changes=list(changes)
    )


def page_of(evidence, accepted=None):
    return Page(verdict(evidence, Workloads(), accepted or {}), "")


def ids(page, section):
    return [each["id"] for each in page.as_json()[section] if each["id"].startswith("cost.")]


@pytest.mark.parametrize(
    ("metric", "before", "after", "blocks"),
    [
        ("cpu", 2, 2.6, True),
        ("cpu", 2, 2.2, False),
        ("cpu", 0.1, 0.3, False),
        ("allocations", 3000, 3750, True),
        ("allocations", 3000, 3400, False),
        ("attempts", 1, 2, True),
        (GET, 0, 0.125, True),
        (GET, 5, 5.05, False),
        ("heap", 1700, 6700, True),
        ("heap", -9000, 500, False),
        ("goroutines", 0, 1, True),
        ("goroutines", 0, 0.02, False),
    ],
)
def test_each_limit(metric, before, after, blocks):
    page = page_of(evidence_of(series(metric, before, after, rounds=4)))

    (cost,) = (each for each in page.as_json()["costs"] if (each["metric"], each["after"]) == (metric, after))
    assert page.verdict.answer == ("no-go" if blocks else "go")
    assert ids(page, "blockers") == ([f"cost.web:{SCHEDULER}:{metric}"] if blocks else [])
    assert (
        cost.items()
        >= {"workload": "web", "component": SCHEDULER, "before": before, "regressed": blocks}.items()
    )


def test_a_rise_that_was_not_confirmed_is_unknown_until_it_is_accepted():
    evidence = evidence_of(series("cpu", 2, 4, rounds=2))

    assert page_of(evidence).verdict.answer == "unknown"
    assert page_of(evidence, {"cost.web:*": "We have room."}).verdict.answer == "go"


def test_an_interval_that_reaches_the_limit_is_named_as_not_checked():
    page = page_of(evidence_of(series("cpu", 2, 2.36)))

    assert (page.verdict.answer, ids(page, "not_checked")) == ("go", [f"cost.web:{SCHEDULER}:cpu"])


@pytest.mark.parametrize(("factor", "least", "most"), [(1, 0, 0), (1.3, 190, 200)])
def test_noisy_cpu_is_judged_soundly_if_rounds_go_on_while_it_is_in_doubt(factor, least, most):
    chance, regressed = random.Random(1), 0
    for _ in range(200):
        others = [
            CostSeries(f"w{n}", SCHEDULER, "cpu", [2, 2], [2 * chance.lognormvariate(0, 0.08) for _ in "ab"])
            for n in range(17)
        ]
        own = series("cpu", 2, 2, rounds=0)
        while len(own.after) < 2 or (cost_figures([own, *others])[0].is_in_doubt and len(own.after) < 20):
            own.before.append(2)
            own.after.append(2 * factor * chance.lognormvariate(0, 0.08))
        regressed += cost_figures([own, *others])[0].standing == Standing.REGRESSED

    assert least <= regressed <= most


@pytest.mark.parametrize(
    ("up_to", "is_undone", "pattern", "answer"),
    [
        (1.1, False, "cost.*:GET:nodes", "go"),
        (0.5, False, "cost.*", "no-go"),
        (2, True, "cost.*", "no-go"),
        (2, False, "cost.db:*", "no-go"),
    ],
)
def test_a_deliberate_change_explains_only_what_it_names_and_only_up_to_its_bound(
    up_to, is_undone, pattern, answer
):
    change = DeliberateChange("a.b", "It reads the node", "", is_undone, (pattern,), up_to)

    page = page_of(evidence_of(series(GET, 0, 1), changes=[change]))

    assert page.verdict.answer == answer
    assert bool(ids(page, "changes")) == (answer == "go")


@pytest.mark.parametrize(
    ("small", "before", "after", "warns"),
    [((3000, 2400), 3000, 3400, True), ((6000, 3600), 3000, 3000, False), ((3000, 3400), 3000, 3400, False)],
    ids=["grows", "saves a fixed cost", "costs more at any size"],
)
def test_growth(small, before, after, warns):
    page = page_of(evidence_of(series("allocations", before, after, small=small)))

    assert ids(page, "warnings") == ([f"cost.web:{SCHEDULER}:allocations:growth"] if warns else [])


def test_what_the_api_server_takes_and_gives_back_is_no_leak():
    swinging = CostSeries("all", "kube-apiserver", "heap", [0] * 4, [0, 25_000, 0, -25_000])
    growing = replace(swinging, after=[6000, 7000, 6500, 6000])

    assert [page_of(evidence_of(each)).verdict.answer for each in (swinging, growing)] == ["go", "no-go"]


def test_a_leak_of_both_sides_is_a_warning():
    page = page_of(evidence_of(series("goroutines", 1, 1)))

    assert (page.verdict.answer, ids(page, "warnings")) == ("go", [f"cost.web:{SCHEDULER}:goroutines:both"])


@pytest.mark.parametrize(
    ("fields", "section"),
    [
        ({"on_new": True}, "blockers"),
        ({"on_new": True, "on_old": True}, "warnings"),
        ({"on_old": True}, "changes"),
        ({"on_old": True, "is_judged": False}, "not_checked"),
    ],
)
def test_a_breach_blocks_if_only_the_new_side_has_it(fields, section):
    page = page_of(evidence_of(breaches=[Breach("bound-once", "It moved.", **fields)]))

    assert ids(page, section) == ["cost.bound-once"]
    assert page.verdict.answer == {"blockers": "no-go", "not_checked": "unknown"}.get(section, "go")


@pytest.mark.parametrize(
    ("hitch", "answer", "if_accepted"),
    [(Hitch.FAILED, "unknown", "go"), (Hitch.NO_TIME, "unknown", "unknown"), (Hitch.NOT_SERVED, "go", "go")],
)
def test_a_workload_that_was_not_measured_is_named(hitch, answer, if_accepted):
    evidence = evidence_of(unmeasured=[Unmeasured("db", hitch)])

    assert ids(page_of(evidence), "not_checked") == ["cost.db:unmeasured"]
    assert page_of(evidence).verdict.answer == answer
    assert page_of(evidence, {"cost.db:unmeasured": "Why not."}).verdict.answer == if_accepted


@pytest.mark.parametrize("cost", [NotRun(Why.ERROR, "It broke."), CostResult(200, {})])
def test_a_step_that_measured_nothing_is_unknown(cost):
    assert page_of(replace(CLEAN, cost=cost)).verdict.answer == "unknown"


def test_the_page_has_the_functions_and_a_chart_also_after_the_evidence_was_stored():
    slower = series("cpu", 2, 4)
    evidence = evidence_of(slower, blames={slower.id: Blame({"main.<burn>": 1.9}, ("a.pb.gz", "b.pb.gz"))})

    stored = TypeAdapter(Evidence).validate_json(TypeAdapter(Evidence).dump_json(evidence))
    html = page_of(stored).as_html()

    assert "main.&lt;burn&gt; (+1.90 ms). The profiles are cost/a.pb.gz and cost/b.pb.gz." in html
    assert '<i style="width: 50%"></i><i class="regressed" style="width: 100%"></i>' in html
    assert "<b>come" not in html
