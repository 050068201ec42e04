"""Which entry explains a finding."""

import pytest

from conformance.api.refusals import counted_reasons
from conformance.base.data import DELIBERATE_CHANGES, KNOWN_DEFECTS
from conformance.base.errors import UsageError
from conformance.base.versions import Version
from conformance.explore.causes import Listed, traits_in
from conformance.results.defects_file import read_entries
from conformance.steps.model import Step
from tests.support.runs import ROOT

OURS = [*read_entries(KNOWN_DEFECTS), *read_entries(DELIBERATE_CHANGES)]
CHANGE = """schema: 1
changes:
- {scenario: a.b, summary: C, since: 1.34, upstream: 'https://d', found_as: differs.*%s}"""


def listed(entries, here, there=None):
    return Listed(entries, Version.parse(here), Version.parse(there or here))


def written(folder, text):
    (file := folder / "mine.yaml").write_text(text)
    return read_entries(file)


@pytest.mark.parametrize(("terms", "count"), [(["red by node"], 0), (["red by node", "blue by zone"], 1)])
def test_an_id_is_not_enough(terms, count):
    traits = traits_in([Step.of("create", "pod-1", anti_affinity=terms)])

    assert len(listed(OURS, "1.34.3").with_cause("stranded.anti-affinity.bound-pod-gone", traits)) == count


@pytest.mark.parametrize(
    ("here", "there", "count"), [("1.34.3", "1.33.4", 1), ("1.33.4", "1.34.3", 1), ("1.35.4", "1.34.3", 0)]
)
def test_a_change_explains_only_between_its_releases(tmp_path, here, there, count):
    entries = written(tmp_path, CHANGE % ", traits: '*.port_of=sidecar or pod.cpu'")
    traits = traits_in([Step.of("ask", "pod-1", port=True, port_of="sidecar")])

    assert len(listed(entries, here, there).with_cause("differs.nodes", traits)) == count


@pytest.mark.parametrize(
    ("more", "says"), [("", "has no cause"), (", traits: pod.prot", "Did you mean pod.port?")]
)
def test_a_change_needs_a_cause_that_can_show(tmp_path, more, says):
    with pytest.raises(UsageError, match=says):
        listed(written(tmp_path, CHANGE % more), "1.34.3")


@pytest.mark.parametrize(("differing", "count"), [({"SomeGate"}, 1), ({"OtherGate"}, 0)])
def test_a_change_with_a_gate_explains_sides_that_differ_in_that_gate(tmp_path, differing, count):
    entries, release = written(tmp_path, CHANGE % ", gate: SomeGate"), Version.parse("1.34.3")

    assert len(Listed(entries, release, release, differing).with_cause("differs.nodes", set())) == count


def test_what_the_suite_lists_has_a_cause_and_a_change_has_a_scenario():
    scenarios = (ROOT / "docs/generated/scenarios.md").read_text()

    assert all(
        each.traits or each.up_to or each.found_as[0].startswith("crash.") for each in OURS if each.found_as
    )
    assert all(
        f"`{each.scenario}`" in scenarios and "://" in each.upstream for each in OURS if each.is_deliberate
    )


@pytest.mark.parametrize(
    ("said", "reasons"),
    [
        (
            "1 Insufficient cpu, 2 node(s) had untolerated taint {a.b/c: d}. preemption: 3 No victims.",
            {"resources": 1, "taint": 2},
        ),
        (
            "2 node(s) had untolerated taint(s), 1 said so. no new claims to deallocate, preemption: x",
            {"taint": 2, "said so": 1},
        ),
        ('persistentvolumeclaim "claim-1" not found. preemption: 0/3 nodes', {"missing-claim": 0}),
    ],
)
def test_reasons_are_counted_whatever_their_words(said, reasons):
    assert counted_reasons(f"0/3 nodes are available: {said}") == reasons
