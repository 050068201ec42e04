import json

import pytest
import yaml

from conformance.base.data import KNOWN_DEFECTS
from conformance.base.errors import Failure, UsageError
from conformance.base.ids import is_match, split_point
from conformance.base.versions import Version
from conformance.history.invariants import Violation
from conformance.render.reasons import with_defect
from conformance.results.defects import apply_known_defects
from conformance.results.defects_file import read_defects
from conformance.results.model import Outcome
from conformance.world.session import all_failed
from tests.support.runs import CONFORMANCE, execute

ENTRY = {"scenario": "a.b", "affected": "all", "upstream": "unreported", "fails": "Expected pod * to run"}


def written(tmp_path, **changes):
    lines = [f"{key}: {value}" for key, value in (ENTRY | changes).items() if value is not None]
    file = tmp_path / "defects.yaml"
    file.write_text("schema: 1\ndefects:\n  - " + "\n    ".join(lines) + "\n")
    return file


@pytest.mark.parametrize(
    ("affected", "inside", "outside"),
    [
        ("1.30", ["1.30.0", "1.30.14"], ["1.3.0", "1.29.9", "1.31.0"]),
        ("v1.34.3", ["1.34.3", "1.34.3+vendor.2"], ["1.34.2", "1.34.4", "1.34.30"]),
        ("{from: 1.32}", ["1.32.0", "1.40.0"], ["1.31.9"]),
        ("{from: 1.38.0, fixed: 1.39.0}", ["1.38.0-rc.1"], ["1.39.0-rc.0"]),
        ("{from: 1.38.0-rc.1, fixed: 1.38.0}", ["1.38.0-rc.1", "1.38.0-rc.2"], ["1.38.0-beta.0", "1.38.0"]),
        ("1.34.3+vendor.2", ["1.34.3+vendor.2"], ["1.34.3", "1.34.3+vendor.3", "1.34.3+vendor.20"]),
        ("{fixed: 1.29.11}", ["1.29.4", "1.29.10"], ["1.29.11", "1.30.0"]),
        ("[{from: 1.30.0, fixed: 1.30.5}, 1.31.0]", ["1.30.4", "1.31.0"], ["1.30.5", "1.31.1"]),
    ],
)
def test_affected_releases_go_down_to_the_patch(tmp_path, affected, inside, outside):
    (defect,) = read_defects(written(tmp_path, affected=affected))

    assert [each for each in inside + outside if defect.affects(Version.parse(each))] == inside


def test_an_autoscaler_with_no_version_has_only_the_defects_of_all(tmp_path):
    (of_all,) = read_defects(written(tmp_path, program="Cluster-Autoscaler"))
    (of_some,) = read_defects(written(tmp_path, program="kubernetes", affected="{fixed: 1.36.0}"))

    assert (of_all.of_autoscaler, of_all.affects(None)) == (True, True)
    assert (of_some.of_autoscaler, of_some.affects(None)) == (False, False)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"program": "karpenter"}, "Choose from kubernetes, cluster-autoscaler"),
        ({"fails": None}, ":3: fails: This key is missing"),
        ({"fails": "Expected *"}, ":6: fails: 'Expected *' would excuse any failure"),
        ({"fails": "Expected * but it was *"}, "would excuse any failure"),
        ({"affected": "[{}]"}, "has no bound"),
        ({"fails": "'*'"}, "would excuse any failure"),
        ({"affected": "{from: 1.34, fixed: 1.33}"}, ":4: affected: No release is from 1.34 and before 1.33"),
        ({"affected": "1.32-1.34"}, "Write a range as {from:"),
        ({"affected": "{until: 1.34}"}, ":4: There is no key until"),
        ({"summary": "one\n    summary: two"}, ":8: This is not valid YAML: a key is given twice"),
        ({"fails": ""}, ":6: fails: This is empty"),
        ({"upstream": "134393"}, "Give a link, or write unreported"),
        ({"intermitent": "true"}, "Did you mean intermittent?"),
        ({"intermittent": "sometimes"}, "neither true nor false"),
        ({"summary": "fine\n    intermittent:\N{NO-BREAK SPACE}true"}, "no-break space"),
        ({"scenario": "*.b"}, "begins with a sign such as *"),
    ],
)
def test_bad_entry_is_refused_with_its_line_and_fix(tmp_path, changes, says):
    with pytest.raises(UsageError) as refusal:
        read_defects(written(tmp_path, **changes))

    assert says in str(refusal.value)


def test_an_id_outlasts_a_new_summary(tmp_path):
    (before,) = read_defects(written(tmp_path, id="mine", summary="It rains"))
    (after,) = read_defects(written(tmp_path, id="mine", summary="It pours"))

    assert before.id == after.id == "mine"


def test_an_entry_without_an_id_is_named_after_its_scenario(tmp_path):
    assert read_defects(written(tmp_path, summary="It rains"), KNOWN_DEFECTS)[0].id == "a.b"


def test_a_users_defect_in_a_listed_scenario_leaves_the_suites_id_alone(tmp_path):
    scenario = "placement.spread-woken-by-new-pod"
    entries = read_defects(written(tmp_path, scenario=scenario, summary="It rains"), KNOWN_DEFECTS)

    assert [(each.id, each.earlier_id) for each in entries if each.scenario == scenario] == [
        (f"{scenario}:9037da", f"{scenario}:9037da"),
        (scenario, f"{scenario}:a2fa1c"),
    ]


def test_two_defects_cannot_share_an_id(tmp_path):
    file = written(tmp_path, id="placement.spread-woken-by-new-pod", summary="It rains")

    with pytest.raises(
        UsageError, match=r"defects.yaml:3: The id .* also names the defect at .*known-defects"
    ):
        read_defects(file, KNOWN_DEFECTS)


def test_every_defect_of_the_suite_has_its_id_written_down():
    assert all("id" in each for each in yaml.safe_load(KNOWN_DEFECTS.read_bytes())["defects"])


def test_later_schema_is_refused(tmp_path):
    (tmp_path / "new.yaml").write_text("schema: 2\ndefects: []\n")

    with pytest.raises(UsageError, match="reads schema 1, not 2"):
        read_defects(tmp_path / "new.yaml")


LISTED = "Expected pod web to run, but it did not."
OTHER = "Expected kube-scheduler to keep running, but it died."


@pytest.mark.parametrize(
    ("outcome", "findings", "intermittent", "becomes"),
    [
        (Outcome.FAILED, [LISTED], False, Outcome.KNOWN_DEFECT),
        (Outcome.FAILED, [LISTED], True, Outcome.KNOWN_DEFECT),
        (Outcome.FAILED, [OTHER], False, Outcome.FAILED),
        (Outcome.FAILED, [LISTED, OTHER], False, Outcome.FAILED),
        (Outcome.FAILED, [f"{OTHER}\n{LISTED}"], False, Outcome.FAILED),
        (Outcome.ERROR, [LISTED], False, Outcome.ERROR),
        (Outcome.SKIPPED, [], False, Outcome.SKIPPED),
        (Outcome.PASSED, [], False, Outcome.FIXED),
        (Outcome.PASSED, [], True, Outcome.PASSED),
    ],
)
def test_only_the_listed_failure_is_excused(tmp_path, outcome, findings, intermittent, becomes):
    listed = read_defects(written(tmp_path, intermittent=intermittent))

    assert apply_known_defects(outcome, list(map(Failure, findings)), listed)[0] == becomes


def test_a_pass_with_gates_of_the_users_is_no_sign_of_a_fix(tmp_path):
    outcome, defect = apply_known_defects(Outcome.PASSED, [], read_defects(written(tmp_path)), True)
    reason = with_defect("", outcome, defect, ["Hints"])

    assert (outcome, "may be due to the setting of Hints" in reason) == (Outcome.PASSED, True)


def test_a_copied_message_matches_whatever_the_wait_took(tmp_path):
    (defect,) = read_defects(written(tmp_path, fails="Expected rain, but it was dry after 6.0 s."))

    assert defect.explains("Expected rain, but it was dry after 20.1 s.")
    assert not defect.explains("Expected rain, but it was hail after 6.0 s.")


@pytest.mark.parametrize(
    ("found_as", "known"),
    [
        ("'*'", ["stranded.spread.node-gone"]),
        ("[crash.*, invariant.*]", []),
        ("[crash.kube-scheduler-*, '*.bound-once*']", ["crash.kube-scheduler-score", "invariant.bound-once"]),
    ],
)
def test_a_search_excuses_a_crash_or_an_invariant_only_by_its_name(tmp_path, found_as, known):
    (defect,) = read_defects(written(tmp_path, found_as=found_as))
    ids = ["stranded.spread.node-gone", "crash.kube-scheduler-score", "invariant.bound-once"]

    assert list(filter(defect.is_found_as, ids)) == known


def test_every_entry_of_the_suite_names_one_of_its_scenarios(tmp_path):
    ids = {case["id"] for case in json.loads(execute([CONFORMANCE, "list", "--json"], tmp_path).output)}
    scenarios = {id.partition("[")[0] for id in ids}
    named = {defect.scenario for defect in read_defects(KNOWN_DEFECTS)}
    patterns = {split_point(each)[0] for each in named} - ids - scenarios
    assert not [pattern for pattern in patterns if not any(is_match(id, pattern) for id in ids)]


@pytest.mark.parametrize(
    ("fails", "is_excused"),
    [("Expected one node", False), ("Expected one node*(invariant bound-once)", True)],
)
def test_a_broken_invariant_is_excused_only_by_a_pattern_that_names_it(tmp_path, fails, is_excused):
    broken = all_failed(Violation("bound-once", "Expected one node, but it had two.", is_failure=True))

    outcome, _ = apply_known_defects(
        Outcome.FAILED, broken.failures, read_defects(written(tmp_path, fails=fails))
    )

    assert (outcome == Outcome.KNOWN_DEFECT) == is_excused
