"""Each cure in the list of known defects works, on the last release that can take it."""

from conformance.base.data import KNOWN_DEFECTS
from conformance.base.gates import format_gates
from conformance.base.versions import Version
from conformance.results.defects_file import read_defects
from tests.support.runs import conformance_run

RELEASES = {"SchedulerQueueingHints=false": "1.33.4"}
CURED = [each for each in read_defects(KNOWN_DEFECTS) if each.cure]


def test_a_cured_case_passes(tmp_path):
    assert {format_gates(each.cure) for each in CURED} == set(RELEASES)
    for cure, release in RELEASES.items():
        defects = [each for each in CURED if format_gates(each.cure) == cure]
        assert all(each.affects(Version.parse(release)) and not each.intermittent for each in defects)
        options = [f"--kube-version={release}", *(f"--only={each.scenario}" for each in defects)]

        sick = conformance_run(tmp_path, *options).cases
        cured = conformance_run(tmp_path, *options, f"--feature-gates={cure}").cases

        def shown(cases):
            return {case["defect"]["summary"] for case in cases.values() if "defect" in case}

        summaries = {each.summary for each in defects}
        assert (summaries - shown(sick), summaries & shown(cured)) == (set(), set())
        assert {case["outcome"] for case in cured.values()} <= {"passed", "known-defect"}
