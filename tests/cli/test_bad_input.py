"""Bad input exits 2, names the fix, and starts and writes nothing."""

import pytest

from tests.support.runs import bin_dir, conformance_run, write_scenarios


def assert_refused(run, says):
    assert run.status == 2, run.output
    assert says in run.output
    assert not run.out.exists()


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("--kube-version latest", "Write one like 1.34"),
        ("--feature-gates NominatedNodeName=true", "Did you mean NominatedNodeNameForExpectation?"),
        ("--feature-gates SchedulerQueueingHints=false", "locked to true"),
        ("--only binding.wait-for-volume", "Did you mean binding.waits-for-volume?"),
        ("--only nomination", "Did you mean nomination.*?"),
        ("--only binding.* --only nominaton.*", "Did you mean nomination.*?"),
        ("--source golang", "Did you mean go?"),
        ("--flip-gate SchedulerAsyncPremption", "Did you mean SchedulerAsyncPreemption?"),
        ("--flip-gate SchedulerQueueingHints", "locked to true"),
        ("--flip-gate A=true", "Write --flip-gate A."),
        ("--flip-gate A --feature-gates kube-scheduler:A=true", "Take it out of --feature-gates"),
        ("--profile lifecycle --upgrade-from previous", "neither a version nor a folder"),
        ("--profile lifecycle --upgrade-from ./nowhere", "nowhere is not a folder"),
        ("--profile lifecycle --upgrade-from 1.32", "only from 1.33"),
        ("--profile lifecycle --upgrade-from 1.35", "the run also tests the downgrade"),
        ("--profile lifecycle --upgrade-from 1.34.3", "nothing would be upgraded"),
        (". --profile all --flip-gate SchedulerAsyncPreemption", "There is no scenario in"),
        ("--provider existing --context mine", "needs both --kubeconfig FILE and --context NAME"),
        ("--provider existing --kubeconfig none --context mine", "none cannot be read"),
        ("--kubeconfig file --context mine", "--kubeconfig is for --provider existing"),
        ("--node-image build", "--node-image is for --provider kind"),
        ("--provider kind --registry me:secret@mirror", "with no password"),
        ("--storage hostpath", "in --csi-bin-dir"),
        ("--storage hostpath --csi-bin-dir .", "lacks hostpathplugin, csi-provisioner"),
        ("--csi-bin-dir .", "is for --storage hostpath"),
        ("--profile scale --scale-nodes 2 --scale-pods 50 --scale-volume-size 5Gi", "hold 40 volumes of 5Gi"),
        ("--drain-command true", "has no {node}"),
        ("--autoscaler nowhere --profile autoscaling", "is not a file"),
        ("--provider kind --autoscaler x", "is for --provider local"),
        ("--profile cor", "Did you mean core?"),
        ("--timeout-scale 0", "from 0.001 to 1000"),
        ("--repeat 0", "from 1 to 1000"),
        ("--repeat -1", "from 1 to 1000"),
        ("--source conda --only", "requires an argument"),
        ("--source conda --cluster-config", "requires an argument"),
        ("--shard 0/2", "Shards count from 1"),
        ("--shard 3/3 --only binding.waits-for-volume", "only 2 cases"),
        ("--tx=", "names no worker"),
        ("--tx 2*socket=127.0.0.1:9", "serves one worker"),
        ("--only acme.mine", "name its file too"),
        ("--tx popen -n2", "leave out -n"),
        ("--plugin PodTopologySpred", "Did you mean PodTopologySpread? The choices are: SchedulingQueue,"),
        ("--plugin ImageLocality --only binding.*", "No selected case exercises ImageLocality"),
        ("--plugin ImageLocality --profile scale", "No selected case exercises ImageLocality"),
        ("--bin-dir nowhere", "is not a folder"),
        ("binding.waits-for-volume", "write --only binding.waits-for-volume"),
    ],
)
def test_options(tmp_path, programs, arguments, says):
    assert_refused(conformance_run(tmp_path, *arguments.split()), says)


def test_folder_that_lacks_a_program(tmp_path, programs):
    folder = bin_dir(tmp_path, programs)
    (folder / "kube-scheduler").rename(folder / "kube-sheduler")

    run = conformance_run(tmp_path, "--bin-dir", folder)

    assert_refused(run, "lacks kube-scheduler")
    assert "The nearest name there is kube-sheduler." in run.output


def test_folder_above_the_programs(tmp_path, programs):
    folder = bin_dir(tmp_path, programs)

    assert_refused(conformance_run(tmp_path, "--bin-dir", tmp_path), f"Did you mean --bin-dir {folder}?")


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("def broken(:", "test_mine.py:2: invalid syntax"),
        ("import missing", "test_mine.py:2: ModuleNotFoundError"),
        ("def test_plain(): pass", "is not a scenario"),
        ("", "There is no scenario in"),
        ("@scenario\ndef test(world): pass", "is not a scenario id"),
        ('@scenario("a.b", since=1.30)\ndef test(world): pass', "Quote it"),
        ('@scenario("a.b", gates={NOMINATE: "false"})\ndef test(world): pass', "without quotes"),
        ('@scenario("a.b", needs=["delete-nodes"])\ndef test(world): pass', "Did you mean delete-node?"),
        ('@scenario("a.b")\ndef one(world): pass\n@scenario("a.b")\ndef two(world): pass', "used twice"),
        ('@scenario("a.b")\ndef test(world): pass\n@scenario("a.c")\ndef test(world): pass', "defined twice"),
        ('@scenario("a.b")\nasync def test(world): pass', "plain function"),
    ],
)
def test_scenario_files(tmp_path, source, says):
    assert_refused(conformance_run(tmp_path, write_scenarios(tmp_path, source)), says)
