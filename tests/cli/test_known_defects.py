"""A user's own known-defects file, on a real cluster."""

import re
from xml.etree import ElementTree

import pytest

from tests.support.runs import ROOT, conformance_run, write_scenarios

SCENARIOS = """
import pytest

@scenario("mine.weather")
@pytest.mark.parametrize("day", ["dry", "snow", "rain", "showers", "unready", "other-release"])
def weather(world, day):
    with world.given():
        world.expect(day != "unready", "rain", "it was dry")
    world.expect(day in ("rain", "showers"), "rain", "it snowed" if day == "snow" else "it was dry")
"""

DEFECTS = """
schema: 1
defects:
  - {scenario: "mine.weather[day=showers]", intermittent: true, affected: all, upstream: unreported,
     fails: "Expected rain, but it was dry"}
  - {scenario: "mine.weather[day=other-release]", affected: {fixed: 1.34.3}, upstream: https://a.test/2,
     fails: "Expected rain, but it was dry"}
  - {scenario: "mine.weather[day=????]", affected: 1.34, upstream: https://a.test/1,
     fails: "Expected rain, but it was dry"}
  - {scenario: "mine.weather[day=*y]", affected: 1.34.3, upstream: https://a.test/1,
     fails: "Expected rain, but it was dry"}
"""


def run_mine(folder, *options):
    (folder / "mine.yaml").write_text(DEFECTS)
    return conformance_run(
        folder, write_scenarios(folder, SCENARIOS), "--known-defects=mine.yaml", "-n1", *options
    )


def test_outcomes(tmp_path, programs):
    run = run_mine(tmp_path)

    assert run.status == 1
    assert {id.removeprefix("mine.weather"): outcome for id, outcome in run.outcomes.items()} == {
        "[day=dry]": "known-defect",
        "[day=snow]": "failed",
        "[day=rain]": "fixed",
        "[day=showers]": "passed",
        "[day=unready]": "error",
        "[day=other-release]": "failed",
    }
    assert "not only, the known defect" in run.cases["mine.weather[day=snow]"]["reason"]
    assert run.cases["mine.weather[day=other-release]"]["upstream"] == ["https://a.test/2"]
    assert "--known-defects" in run.cases["mine.weather[day=snow]"]["rerun"]


def test_known_defect_fails_the_run_only_on_request(tmp_path, programs):
    run = run_mine(tmp_path, "--only=*[day=dry]")

    assert (run.status, run.report["result"]) == (0, "partial")
    assert ElementTree.parse(run.out / "junit.xml").find(".//failure") is None
    assert run_mine(tmp_path, "--only=*[day=dry]", "--fail-on=known-defect").status == 1


def test_entry_for_no_scenario_of_the_suite_is_refused(tmp_path, programs):
    (tmp_path / "mine.yaml").write_text(DEFECTS.replace("mine.weather[day=showers]", "capacity.exact-fitt"))

    run = conformance_run(tmp_path, "--known-defects=mine.yaml")

    assert run.status == 2
    assert "mine.yaml:4: capacity.exact-fitt matches no scenario" in run.output
    assert "Did you mean capacity.exact-fit?" in run.output


@pytest.mark.long
def test_example_in_the_manual_is_accepted(tmp_path, programs):
    section = (ROOT / "docs/generated/formats.md").read_text().partition("\n## Known-defects file")[2]
    example = "".join(re.findall(r"```yaml\n(.*?)```", section.partition("\n## ")[0], re.DOTALL))
    (tmp_path / "mine.yaml").write_text(example)

    run = conformance_run(tmp_path, "--known-defects=mine.yaml", "--only=capacity.exact-fit", "-n1")

    assert run.outcomes == {"capacity.exact-fit": "fixed"}
