"""Generating, shrinking, grouping and confirming, with no cluster."""

from concurrent.futures import Future
from itertools import islice

import pytest

from conformance.base.errors import SetupError
from conformance.explore import symptoms
from conformance.explore.generator import cases
from conformance.explore.search import Search, SearchStats
from conformance.explore.shrink import fewest_steps, fewest_traits
from conformance.explore.triage import CONFIRMATIONS
from conformance.explore.trial import Trial
from conformance.steps.effects import Effect, StepResult
from conformance.steps.model import PROTECTED, Inventory, Step
from conformance.steps.oracle import Stranded
from conformance.steps.traits import TRAITS, kind_of

NODE, POD = Step.of("create", "node-1"), Step.of("create", "pod-1", labels=["red"])
GONE = (Effect("pod-2", "bound", "gone"),)
NOISY = (
    Step.of("create", "node-1", cpu=8),
    Step.of("create", "node-2", tainted=True),
    Step.of("create", "pod-1", labels=["blue", "red"], port=True),
    Step.of("update", "node-2", tainted=False),
)


def test_a_seed_gives_the_same_cases():
    first, again, other = (list(islice(cases(seed), 50)) for seed in (1, 1, 2))

    assert first == again != other


def test_cases_make_sense_and_cover_the_whole_table():
    seen = set()
    for case in islice(cases(0), 3000):
        Inventory(case)
        for step in case:
            kind = kind_of(step.name)
            seen |= {(step.verb, kind)} | {(step.verb, kind, key) for key, _ in step.items}

    wanted = {("release", "claim"), ("reject", "claim"), *(("force_delete", kind) for kind in PROTECTED)}
    for kind, traits in TRAITS.items():
        wanted |= {("create", kind), ("delete", kind)}
        wanted |= {("create", kind, key) for key, trait in traits.items() if trait.at_creation}
        wanted |= {("update", kind, key) for key, trait in traits.items() if trait.changes}
    assert wanted - seen == set()


def has_node_and_red_pod(case):
    present = Inventory(case).present
    return "node-1" in present and "red" in present.get("pod-1", {}).get("labels", ())


def test_shrinking_leaves_only_what_is_needed():
    def judge(cases):
        return list(map(has_node_and_red_pod, cases))

    assert fewest_traits(fewest_steps(NOISY, judge), judge) == (NODE, POD)


def test_cuts_that_work_only_alone_are_not_made_together():
    nodes = tuple(Step.of("create", f"node-{number}") for number in range(1, 6))

    assert len(fewest_steps(nodes, lambda each: [len(case) >= 2 for case in each])) == 2


def symptom(refusal, *later):
    results = [StepResult(POD, "pending"), *later]
    return symptoms.of_stranded(Stranded("pod-1", refusal, "bound to node-1", False), results)


def test_a_symptom_is_named_by_the_refusal_and_the_effect_of_the_change():
    repelled = "1 node(s) didn't satisfy existing pods anti-affinity rules"
    forced = symptom(repelled, StepResult(Step("force_delete", "pod-2"), "bound", GONE))
    ended = symptom(
        f"1 node(s) were unschedulable, {repelled}. preemption: 1 Insufficient cpu",
        StepResult(Step.of("update", "pod-2", ended=True), "bound", GONE),
    )
    relabelled = symptom(repelled, StepResult(Step.of("update", "pod-1", labels=[]), "pending"))

    assert forced.id == ended.id == "stranded.repulsion.bound-pod-gone"
    assert relabelled.id == "stranded.repulsion.own-labels-changed"
    assert symptom(
        "topology spread", StepResult(NODE, "", (Effect("pod-2", "bound", "terminating"),))
    ).id == ("stranded.spread.bound-pod-terminating")
    assert ended.repeats(forced)
    assert not relabelled.repeats(forced)


class Scripted:
    """In place of clusters: `shows` says whether a trial has the symptom."""

    width = 1
    has_room = property(lambda self: self._left > 0)

    def __init__(self, shows, undecided=None, count=3):
        self._shows, self._undecided, self._left = shows, undecided, count

    def cases(self):
        while True:
            self._left -= 1
            yield NOISY

    def submit(self, steps, *, fast):
        found = [symptom("1 Insufficient cpu")] if self._shows(steps, fast) else []
        future = Future()
        future.set_result(Trial(steps, found, self._undecided))
        return future


def searched(trials):
    tally = SearchStats()
    Search(trials, tally, lambda: None).run(trials.cases(), 60)
    return tally


def test_a_finding_is_shrunk_and_reported_once():
    tally = searched(Scripted(lambda steps, fast: has_node_and_red_pod(steps)))

    assert tally.cases == 3
    assert [each.trial.steps for each in tally.findings] == [(NODE, POD)]


def test_nothing_is_reported_unless_every_careful_replay_shows_it():
    careful = iter(([True] * (CONFIRMATIONS - 1) + [False]) * 3)

    tally = searched(Scripted(lambda steps, fast: has_node_and_red_pod(steps) and (fast or next(careful))))

    assert tally.findings == []
    assert tally.unconfirmed > 0


def test_a_search_that_judges_nothing_is_an_error():
    trials = Scripted(lambda steps, fast: False, "The cluster did not come to rest.", count=30)

    with pytest.raises(SetupError, match=r"No case could be judged\. The cluster did not"):
        searched(trials)
