"""--plugin selects the cases of a scheduler plugin or controller."""

import json

import pytest

from conformance import scenario
from conformance.base.errors import UsageError
from conformance.base.ids import is_match
from conformance.plugin.config import RunConfig
from conformance.plugin.plugin_names import patterns_by_plugin, plugin_names
from conformance.plugin.settings_file import with_settings
from tests.controls.table import CONTROLS
from tests.controls.test_missing_plugins import AREAS
from tests.support.runs import CONFORMANCE, execute, write_scenarios


def listed(folder, *arguments):
    run = execute([CONFORMANCE, "list", "--json", *arguments], folder)
    return {case["id"]: case["profile"] for case in json.loads(run.output)}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return listed(tmp_path_factory.mktemp("list"))


def matching(cases, patterns):
    return {id for id in cases for each in patterns if is_match(id, each) or is_match(id.split("[")[0], each)}


def test_every_pattern_matches_a_case(cases):
    patterns = {each for own in patterns_by_plugin().values() for each in own}

    assert [each for each in patterns if not matching(cases, [each])] == []


def test_every_core_case_is_under_a_name(cases):
    named = matching(cases, {each for own in patterns_by_plugin().values() for each in own})

    assert [id for id, profile in cases.items() if profile == "core" and id not in named] == []


def test_a_case_that_fails_without_a_plugin_is_under_its_name(cases):
    core = [id for id, profile in cases.items() if profile == "core"]
    evidence = [(control.fault, [id]) for id, control in CONTROLS.items()]
    evidence += [(fault, patterns) for fault, (patterns, _) in AREAS.items()]
    left_out = []
    for fault, patterns in evidence:
        kind, *names = fault.split()
        # Any further name only keeps another plugin from standing in for the first.
        if kind.startswith("Without") and names:
            needing = matching(core, patterns)
            own = patterns_by_plugin()[plugin_names(names)[0]]
            left_out += [(fault, id) for id in needing - matching(needing, own)]

    assert left_out == []


def test_plugins_add_up_and_other_options_narrow_them(tmp_path):
    options = ["--plugin=VolumeZone", "--plugin=attachdetach", "--profile=core"]

    assert set(listed(tmp_path, *options, "--only=*.late-c*", "--only=attachment.forced-*")) == {
        "attachment.forced-deletion-does-not-free-volume",
        "matching.late-claim-wakes-pod[refused_by=volume-zone]",
        "topology.late-class-wakes-pod[refused_by=volume-zone]",
    }


def test_own_scenario_declares_its_plugins(tmp_path):
    file = write_scenarios(
        tmp_path,
        """
        @scenario("mine.a", plugins=["Coscheduling"])
        def test_a(world): pass
        @scenario("mine.b", plugins=["attachdetach"])
        def test_b(world): pass
        @scenario("mine.c")
        def test_c(world): pass
        """,
    )
    options = ["--plugin=Coscheduling", "--plugin=persistentvolume-attach-detach-controller"]

    assert list(listed(tmp_path, file, *options)) == ["mine.a", "mine.b"]


def test_own_scenario_with_a_misspelt_plugin_is_refused():
    with pytest.raises(UsageError, match="Did you mean NodePorts"):
        scenario("mine.a", plugins=["NodePort"])


def test_the_command_line_replaces_the_selection_of_the_settings_file(tmp_path):
    (tmp_path / "s.toml").write_text('plugin = ["NodePorts", "podgc"]')

    def plugins(only):
        with with_settings({"settings": str(tmp_path / "s.toml"), "plugin": (), "only": only}) as (values, _):
            return RunConfig.from_options(values).plugins

    assert plugins(()) == ("NodePorts", "pod-garbage-collector-controller")
    assert plugins(("a.*",)) == ()


def test_explore_refuses_an_unknown_name(tmp_path):
    run = execute([CONFORMANCE, "explore", "--plugin=atachdetach"], tmp_path)

    assert (run.status, "Did you mean attachdetach?" in run.output) == (2, True), run.output
