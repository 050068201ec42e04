"""Generating, shrinking, grouping and confirming, with no cluster."""

import threading
from concurrent.futures import Future
from itertools import count, cycle, islice
from random import Random

import pytest

from conformance.base.data import KNOWN_DEFECTS
from conformance.base.errors import SetupError
from conformance.base.versions import Version
from conformance.explore import symptoms
from conformance.explore.aiming import Aim
from conformance.explore.causes import Listed
from conformance.explore.folder import story
from conformance.explore.generator import cases
from conformance.explore.new_fields import unvaried
from conformance.explore.pairs import DecidingPairs
from conformance.explore.question_cases import question_cases
from conformance.explore.reach import Reach, focus_of
from conformance.explore.search import Search, SearchStats
from conformance.explore.shrinking import fewest_steps, fewest_traits
from conformance.explore.trial import SearchCase, Trial
from conformance.results.defects_file import read_entries
from conformance.steps.asking import differences
from conformance.steps.model import PROTECTED, Inventory, Step
from conformance.steps.pod_states import Effect, StepResult, Stranded
from conformance.steps.traits import SERVES, TRAITS, kind_of

RELEASE = Version.parse("1.34.3")
REACH = Reach(Version.parse("1.36.3"), has_gangs=True)
NODE, POD = Step.of("create", "node-1"), Step.of("create", "pod-1", labels=["red"])
GONE = (Effect("pod-2", "bound", "gone"),)
NOISY = (
    Step.of("create", "node-1", cpu=8),
    Step.of("create", "node-2", tainted=True),
    Step.of("create", "pod-1", labels=["blue", "red"], port=True),
    Step.of("update", "node-2", tainted=False),
)


def asking(seed, reach=REACH):
    return question_cases(seed, reach, 24, DecidingPairs(reach), lambda world, questions: questions)


@pytest.mark.parametrize("generate", [cases, asking])
def test_a_seed_gives_the_same_cases(generate):
    first, again, other = (list(islice(generate(seed, REACH), 10)) for seed in (1, 1, 2))

    assert first == again != other


def test_cases_make_sense_and_cover_the_whole_table():
    seen = set()
    for case in (*islice(cases(0, REACH), 600), *islice(asking(0), 100)):
        Inventory(case)
        for step in case:
            kind = kind_of(step.name)
            seen |= {(step.verb, kind)} | {(step.verb, kind, key) for key, _ in step.items}

    wanted = {("release", "claim"), ("reject", "claim"), *(("force_delete", kind) for kind in PROTECTED)}
    wanted |= {("ask", "pod"), ("score", "pod"), ("place", "pod")}
    for kind, traits in TRAITS.items():
        wanted |= {("create", kind), ("delete", kind)}
        wanted |= {("create", kind, key) for key, trait in traits.items() if trait.at_creation}
        wanted |= {("update", kind, key) for key, trait in traits.items() if trait.changes}
    assert wanted - seen == {("delete", "namespace"), ("delete", "deviceclaim"), ("delete", "gang")}


def test_a_release_is_not_asked_for_fields_that_it_lacks():
    steps = [step for case in islice(asking(0, Reach(Version.parse("1.31.4"))), 10) for step in case]

    assert not [step for step in steps if "pod_cpu" in step.traits or kind_of(step.name) == "slice"]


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
    case = SearchCase(NOISY, ("stranded",))

    def __init__(self, shows, undecided=None, count=3):
        self._shows, self._undecided, self._left = shows, undecided, count

    def cases(self):
        while True:
            self._left -= 1
            yield self.case

    def submit(self, case, *, fast):
        future = Future()
        future.set_result(self._trial(case, self._shows(case.steps, fast)))
        return future

    def _trial(self, case, shows):
        return Trial(case, [symptom("1 Insufficient cpu")] * shows, self._undecided)


class Compared(Scripted):
    """`shows` gives the nodes that each side answers."""

    case, part = SearchCase((NODE, Step.of("ask", "pod-9")), ("differs",)), "nodes"

    def _trial(self, case, shows):
        here, there = ({"pod-9": {self.part: nodes}} for nodes in shows)
        found = [
            symptoms.of_difference("differs", each, case.steps, ("a", "b"))
            for each in differences(here, there)
        ]
        return Trial(case, found, None, answers=here, other=Trial(case, [], None, answers=there))


def searched(trials):
    tally, nothing_listed = SearchStats(), Listed([], RELEASE, RELEASE)
    Search(trials, nothing_listed, tally, lambda: None).run(trials.cases(), 60)
    return tally


def test_a_finding_is_shrunk_and_reported_once():
    tally = searched(Scripted(lambda steps, fast: has_node_and_red_pod(steps)))

    assert tally.cases == 3
    assert [(each.trial.case.steps, each.shown) for each in tally.findings] == [((NODE, POD), 5)]


def test_a_race_is_reported_with_how_often_it_shows():
    careful = cycle([True, False, False, False])

    tally = searched(Scripted(lambda steps, fast: has_node_and_red_pod(steps) and (fast or next(careful))))

    (finding,) = tally.findings
    assert (finding.shown, finding.replays) == (7, 25)
    assert "it showed in 7 of 25 replays" in story(finding)


def test_what_only_short_waits_show_is_no_finding():
    tally = searched(Scripted(lambda steps, fast: fast and has_node_and_red_pod(steps)))

    assert (tally.findings, len(tally.unconfirmed)) == ([], 3)


@pytest.mark.parametrize(
    ("careful", "shown"),
    [
        (["ab"], [5]),
        (["ab", "aa"], [13]),
        (["ab", "ba"], []),
        (["ab", "aa", "bb"], []),
        (["ab", *["aa"] * 9], []),
    ],
    ids=["always", "a race on one side", "a tie", "both vary", "too seldom to tell"],
)
def test_a_tie_is_no_difference(careful, shown):
    answers = cycle(careful)

    tally = searched(Compared(lambda steps, fast: "ab" if fast else next(answers), count=1))

    assert [each.shown for each in tally.findings] == shown


def test_the_search_is_steered_away_from_a_cause():
    trials = Compared(lambda steps, fast: "ab" if steps[-1].traits.get("port") else "aa", count=1)
    trials.case = SearchCase((NODE, Step.of("ask", "pod-9", port=True, cpu=1)), ("differs",))

    tally = searched(trials)

    spent, other = Step.of("ask", "pod-5", port=True, memory=2), Step.of("ask", "pod-6", cpu=1)
    assert list(tally.unspent((NODE,), iter([spent, other]))) == [other]


def test_shrinking_does_not_turn_a_new_difference_into_a_known_one():
    steps = (NODE, Step.of("create", "pod-1", on="node-1", cpu=1), Step.of("score", "pod-9", memory=1))
    trials = Compared(
        lambda steps, fast: "ab" if len(steps) == 3 and "cpu" in steps[1].traits else "aa", count=1
    )
    trials.case, trials.part, tally = SearchCase(steps, ("differs",)), "best", SearchStats()
    # This pair of releases differs for a pod with no requests.
    listed = Listed(read_entries(KNOWN_DEFECTS), Version.parse("1.33.4"), Version.parse("1.32.3"))

    Search(trials, listed, tally, lambda: None).run(trials.cases(), 60)

    assert [(each.trial.case.steps, each.known_as) for each in tally.findings] == [(steps, None)]


def test_the_search_goes_on_while_a_difference_is_shrunk():
    trials, searched_meanwhile = Compared(lambda steps, fast: "aa"), threading.Event()
    trials.width, calls = 2, count()

    def shows(steps, fast):
        if threading.current_thread().name.startswith("triage"):
            return "ab" if searched_meanwhile.wait(20) else "aa"
        if next(calls) == 3:
            searched_meanwhile.set()
        return "aa" if searched_meanwhile.is_set() else "ab"

    trials._shows, tally = shows, SearchStats()
    search = Search(trials, Listed([], RELEASE, RELEASE), tally, lambda: None)
    search._wants_case = lambda seconds: not searched_meanwhile.is_set()
    search.run(trials.cases(), 60)

    assert (tally.cases, len(tally.findings)) == (4, 1)


def test_a_pair_decides_only_if_each_of_its_traits_changes_the_answer():
    pairs, pods = DecidingPairs(REACH), [{"port": True, "cpu": 1, "memory": 1}]
    pods += ({key: value for key, value in pods[0].items() if key != left_out} for left_out in pods[0])
    steps = [Step.of("ask", f"pod-{number}", **each) for number, each in enumerate(pods)]

    pairs.note(
        steps,
        {step.name: {"admitted": True, "nodes": nodes} for step, nodes in zip(steps, "abca", strict=True)},
    )

    assert set(pairs.possible) - set(pairs.undecided) == {("cpu", "port")}


def test_a_limit_is_asked_at_just_below_and_just_above():
    nodes = [Step.of("create", f"node-{number}", cpu=8) for number in (1, 2, 3)]
    aim = Aim(Inventory([*nodes, Step.of("create", "pod-1", on="node-1", cpu=2)]), Random(0))

    assert {5, 6, 7, 8, 9} <= {aim.value("cpu", {}) for _ in range(200)}
    assert {2, 3, 4} <= {aim.value("min_domains", {"spread": ("red by node",)}) for _ in range(200)}


def test_with_a_plugin_each_new_test_pod_has_one_of_its_traits():
    reach = Reach(RELEASE, focus=focus_of(["PodTopologySpread"]))
    questions = [step for case in islice(asking(0, reach), 3) for step in case if step.is_question]

    # The others are the same pods without that trait, which show whether it has decided.
    assert sum(bool(step.traits.keys() & reach.focus) for step in questions) > 0.8 * len(questions)
    assert all(any("spread" in step.traits for step in case) for case in islice(cases(0, reach), 20))


def test_only_a_new_field_that_no_step_sets_is_listed():
    old = {"Pod.spec"}
    new = {
        "Pod.spec.resources",
        "Pod.spec.resources.requests",
        "Pod.spec.resources.limits",
        "Node.spec.a",
        "Node.spec.a.b",
    }

    assert unvaried(old | new, old) == ["Node.spec.a", "Pod.spec.resources.limits"]


def test_a_search_that_judges_nothing_is_an_error():
    trials = Scripted(lambda steps, fast: False, "The cluster did not come to rest.", count=30)

    with pytest.raises(SetupError, match=r"No case could be judged\. The cluster did not"):
        searched(trials)


def test_world_of_questions_has_no_claim_that_the_provisioner_refuses():
    for steps in islice(asking(1), 300):
        inventory = Inventory()
        for step in steps:
            inventory.apply(step)
            if step.traits.get("selector") and kind_of(step.name) == "claim":
                assert inventory.present.get("class", {}).get("provisioner") != SERVES
