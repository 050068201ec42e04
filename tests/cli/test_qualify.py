"""`qualify` and `bisect` on real programs, with small selections."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from conformance.base.polling import poll
from conformance.base.versions import Version
from conformance.binaries.resolve import resolve
from tests.support.runs import (
    CONFORMANCE,
    ROOT,
    TESTED,
    assert_no_leftover,
    bin_dir,
    conformance_run,
    environment,
    execute,
    private_tmp,
    with_fault,
    without_earlier_results,
)

OLDER = "1.33.4"
PLAIN, HINTED = "capacity.exact-fit", "capacity.opting-out-wakes-pod[driver=updated]"
NEW_DEFECT, GATED = "score.pod-level-requests-of-pod", "capacity.scoring-survives-missing-capacity"
EARLIER = {"schema": 1, "verdict": "go", "blockers": []}


def qualify(folder, *arguments, **variables):
    run = execute([CONFORMANCE, "qualify", "--out=out", *arguments], folder, **variables)
    return run, written(folder)


def written(folder):
    file = folder / "out/qualification.json"
    return json.loads(file.read_text()) if file.exists() else None


def ids(found, name):
    return [each["id"] for each in found[name]]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--from=1.33"], "--to"),
        (["--from=1.33", "--to=1.34", "--gate=A"], "--gate"),
        (["--from=1.33", "--to=1.34", "--kube-version=1.34"], "--kube-version"),
        (["--from=1.33", "--to=1.34", "--step=rehearsal"], "--snapshot"),
        (["--gate=A", "--step=search"], "--step search"),
        ([f"--from={TESTED}", f"--to={TESTED}", "--step=upgrade"], "--step upgrade"),
        (["--from=nowhere", "--to=1.34"], "nowhere"),
        (["--from=./nowhere", "--to=1.34"], "--from"),
        (["--from=1.33", "--to=1.34", "--accepted=no.yaml"], "no.yaml"),
        (["--gate=SchedulerQueueingHints", f"--kube-version={TESTED}"], "locked"),
    ],
)
def test_bad_usage_changes_nothing(tmp_path, programs, arguments, named):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/qualification.json").write_text(json.dumps(EARLIER))

    run, found = qualify(tmp_path, *arguments)

    assert (run.status, named in run.output, found) == (2, True, EARLIER), run.output
    assert "qualification.json" in run.output


def test_no_earlier_verdict_stands_when_the_programs_do_not_start(tmp_path, programs):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/qualification.json").write_text(json.dumps(EARLIER))
    broken = bin_dir(tmp_path, programs, kube_scheduler="exit 1")

    run, found = qualify(tmp_path, f"--from={TESTED}", f"--to={broken}")

    assert (run.status, found) == (3, None), run.output


@pytest.mark.parametrize(
    ("command", "setting"),
    [
        ("qualify", 'provider = "existing"'),
        ("qualify", 'fail-on = ["known-defect"]'),
        ("qualify", 'flip-gate = "SchedulerAsyncPreemption"'),
        ("qualify", 'profile = "scale"'),
        ("bisect", 'provider = "kind"'),
    ],
)
def test_a_setting_that_cannot_be_followed_is_refused(tmp_path, command, setting):
    (tmp_path / "conformance.toml").write_text(setting)
    ends = {"qualify": ["--from=1.33", "--to=1.34"], "bisect": ["--good=1.33", "--bad=1.34", "--only=a.b"]}

    run = execute([CONFORMANCE, command, *ends[command]], tmp_path)

    assert (run.status, setting.split()[0] in run.output) == (2, True), run.output


@pytest.mark.long
def test_programs_of_two_releases_are_named_and_not_qualified(tmp_path, programs):
    older = resolve(Version.parse(OLDER), None, print)["kube-controller-manager"]
    mixed = bin_dir(tmp_path, {**programs, "kube-controller-manager": older})
    named = f"kube-controller-manager {OLDER}"

    for sides in ([f"--from={OLDER}", f"--to={mixed}"], [f"--from={mixed}", f"--to={TESTED}"]):
        run, found = qualify(tmp_path, *sides)
        assert (run.status, named in run.output, found) == (2, True, None), run.output

    run = conformance_run(tmp_path, f"--bin-dir={mixed}", "--only=lifecycle.upgrade-downgrade-upgrade")
    assert set(run.outcomes.values()) == {"skipped"}
    assert named in next(line for line in run.output.splitlines() if line.startswith("Running"))
    assert named in (run.out / "summary.md").read_text().replace("\\", "").splitlines()[0]
    assert all(named in (run.out / name).read_text() for name in ("report.html", "junit.xml"))


def test_too_little_time_is_unknown(tmp_path, programs):
    run, found = qualify(tmp_path, f"--from={TESTED}", f"--to={TESTED}", "--minutes=0.1")

    assert (run.status, found["verdict"]) == (3, "unknown")
    assert {"preflight", "from", "to", "search"} <= {
        each["id"] for each in found["not_checked"] if each.get("decides")
    }


def test_a_locked_gate_blocks_and_its_cure_is_lost(tmp_path, programs):
    hints = "SchedulerQueueingHints"

    run, found = qualify(tmp_path, f"--from={OLDER}", f"--to={TESTED}", f"--feature-gates={hints}=false")

    assert (run.status, ids(found, "blockers"), ids(found, "lost_cures")) == (
        1,
        ["settings"],
        [f"{hints}=false"],
    )
    changes = {each["id"]: each["change"] for each in found["gates"]}
    assert (changes[hints], changes["PodLevelResources"]) == ("locked-on", "default-on")
    assert hints in (run.out / "qualification.md").read_text()


def test_an_interrupted_one_is_unknown_and_leaves_nothing(tmp_path, programs):
    argv = [CONFORMANCE, "qualify", "--out=out", f"--from={TESTED}", f"--to={TESTED}", "-n1"]
    with subprocess.Popen(argv, cwd=tmp_path, env=environment(**private_tmp(tmp_path))) as process:
        assert poll((tmp_path / "out/to/report.json").exists, 120)
        assert written(tmp_path)["verdict"] == "unknown"
        process.send_signal(signal.SIGTERM)

    assert (process.returncode, ids(written(tmp_path), "not_checked")[0]) == (3, "unfinished")
    assert_no_leftover(tmp_path)


@pytest.fixture(scope="module")
def against_itself(tmp_path_factory, programs):
    """A whole qualification of one case, with a settings file."""
    folder = tmp_path_factory.mktemp("against itself")
    (folder / "conformance.toml").write_text('repeat = 3\nprovider = "local"\ndrain-command = "mine {node}"')
    # The search counts only the questions that are answered in time, so it gets longer waits.
    options = [f"--only={PLAIN}", "-n1", "--timeout-scale=2"]
    return qualify(folder, f"--from={TESTED}", f"--to={TESTED}", *options)


def test_a_release_against_itself_is_go(against_itself):
    run, found = against_itself

    assert (run.status, found["verdict"], found["blockers"]) == (0, "go", []), run.output
    assert {"from", "to", "search"} <= set(ids(found, "checked"))
    assert all((run.out / f"qualification.{suffix}").exists() for suffix in ("html", "md"))


def test_repeat_is_followed_and_settings_of_other_profiles_are_named(against_itself):
    run, found = against_itself

    (case,) = json.loads((run.out / "to/report.json").read_text())["scenarios"]
    assert case["runs"] == {"passed": 3}
    assert any("drain-command" in each["summary"] for each in found["not_checked"])


def test_a_faulty_controller_manager_is_no_go(tmp_path, programs):
    """The scheduler is given as the user's own, which leaves out the search and the disturbances."""
    faulty = bin_dir(tmp_path, programs, kube_controller_manager=with_fault("BlindTo Pod.spec.nodeName"))
    scheduler = f"--scheduler-command={programs['kube-scheduler'].path} --secure-port=0 --config={{config}}"
    case = "volumes.claim-is-kept-for-its-pod"

    run, found = qualify(tmp_path, f"--from={TESTED}", f"--to={faulty}", f"--only={case}", "-n1", scheduler)

    assert (run.status, found["verdict"], ids(found, "blockers")) == (1, "no-go", [case]), run.output


@pytest.mark.long
def test_a_release_against_itself_is_go_by_the_workflow(tmp_path, programs):
    job = yaml.safe_load((ROOT / "examples/github-actions.yml").read_text())["jobs"]["qualify"]
    script = next(step["run"] for step in job["steps"] if step.get("name") == "Qualify the upgrade")
    assert (
        script.split()
        == " ".join(
            yaml.safe_load((ROOT / "examples/gitlab-ci.yml").read_text())["qualify"]["script"][1:]
        ).split()
    )
    variables = {"FROM": TESTED, "TO": TESTED, "QUALIFY_OPTIONS": f"--only={PLAIN} --only={HINTED}"}
    variables |= without_earlier_results(tmp_path)
    variables["PATH"] = f"{Path(CONFORMANCE).parent}:{os.environ['PATH']}"

    for is_cached in (False, True):
        run = execute(["bash", "-ec", script], tmp_path, **variables)

        found = json.loads((tmp_path / "qualification/qualification.json").read_text())
        assert (run.status, "cache" in ids(found, "checked")) == (0, is_cached), run.output
        # The other case plainly passes on the new side.
        old_side = json.loads((tmp_path / "qualification/from/report.json").read_text())
        assert [each["id"] for each in old_side["scenarios"]] == [HINTED]
        assert (f"of the core profile on {TESTED}" in run.output) != is_cached


@pytest.mark.long
def test_an_upgrade_names_its_defects(tmp_path, programs):
    only = [f"--only={each}" for each in (PLAIN, HINTED, GATED, NEW_DEFECT, "filter.sidecar-holds-host-port")]

    run, found = qualify(tmp_path, f"--from={OLDER}", f"--to={TESTED}", "--fail-on=new-defect", *only)

    assert (run.status, ids(found, "blockers"), ids(found, "new_defects")) == (1, [NEW_DEFECT], [NEW_DEFECT])
    assert (ids(found, "remaining_defects"), ids(found, "dormant_defects")) == ([HINTED], [GATED])
    assert ids(found, "fixed_defects") == ["filter.sidecar-holds-host-port"]
    assert {"upgrade", "search"} <= set(ids(found, "checked"))


@pytest.mark.long
def test_a_faulty_build_is_no_go(tmp_path, programs):
    faulty = bin_dir(tmp_path, programs, kube_scheduler=with_fault("BlindTo CSIDriver.spec.storageCapacity"))

    run, found = qualify(tmp_path, f"--from={TESTED}", f"--to={faulty}", f"--only={PLAIN}")

    assert (run.status, ids(found, "blockers")[0]) == (1, PLAIN)
    assert all(tally in found["blockers"][0]["detail"] for tally in ("5 of 5", "0 of 5"))


@pytest.mark.long
def test_one_failure_on_both_sides_remains(tmp_path, programs):
    faulty = bin_dir(tmp_path, programs, kube_scheduler=with_fault("BlindTo CSIDriver.spec.storageCapacity"))

    _, found = qualify(tmp_path, f"--from={faulty}", f"--to={faulty}", f"--only={PLAIN}")

    assert ids(found, "remaining_defects") == [PLAIN]


@pytest.mark.long
def test_a_gate_that_brings_a_defect_is_not_ready(tmp_path, programs):
    gate = "--gate=kube-scheduler:SchedulerQueueingHints"

    run, found = qualify(tmp_path, gate, f"--kube-version={OLDER}", f"--only={HINTED}", f"--only={PLAIN}")

    assert (run.status, ids(found, "blockers"), ids(found, "changes")) == (1, [HINTED], [HINTED])
    assert {"lifecycle.gate-flip", "lifecycle.version-skew", "api-calls-volume"} <= set(ids(found, "checked"))
    assert "95 %" in (run.out / "qualification.md").read_text()


@pytest.mark.long
def test_bisect_finds_the_first_faulty_build(tmp_path, programs):
    for number in (8, 9, 10, 11):
        (folder := tmp_path / str(number)).mkdir()
        faults = (
            {"kube_scheduler": with_fault("BlindTo CSIDriver.spec.storageCapacity")} if number > 9 else {}
        )
        bin_dir(folder, programs, **faults).rename(tmp_path / f"build-{number}")
    options = [f"--only={PLAIN}", "--good=./build-8", "--bad=./build-11", "--timeout-scale=0.5", "--out=out"]

    run = execute([CONFORMANCE, "bisect", *options], tmp_path)

    assert (run.status, f"fails is {tmp_path}/build-10. " in run.output) == (0, True), run.output


@pytest.mark.long
def test_bisect_finds_the_release_and_the_gate(tmp_path):
    run = execute([CONFORMANCE, "bisect", f"--only={HINTED}", "--good=1.31", f"--bad={OLDER}"], tmp_path)

    assert (run.status, "it fails is 1.32." in run.output) == (0, True), run.output
    assert "SchedulerQueueingHints makes the difference" in run.output
