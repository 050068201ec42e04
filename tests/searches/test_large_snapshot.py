"""Snapshots of large clusters."""

import json
import os
import subprocess

import pytest

from tests.support.runs import CONFORMANCE, TESTED
from tests.support.searches import explore, index
from tests.support.snapshots import apart, bound_claim, item, node, pod, using

NODES, WORKLOADS, REPLICAS = 500, 1000, 10


def objects():
    yield item(
        "StorageClass", "disks", provisioner="disks.example.com", volumeBindingMode="WaitForFirstConsumer"
    )
    yield from (node(f"n{number}", "abc"[number % 3], cpu="8") for number in range(NODES))
    for number in range(WORKLOADS * REPLICAS):
        workload, on = f"w{number // REPLICAS}", number % NODES
        name, namespace = f"{workload}-{number % REPLICAS}", f"team-{number // 200}"
        fields = {"affinity": apart({"app": workload})}
        if workload.endswith("0"):
            yield from bound_claim(f"data-{name}", "abc"[on % 3], namespace)
            fields["volumes"] = using(f"data-{name}")
        yield pod(name, f"n{on}", f"StatefulSet/{workload}", {"app": workload}, namespace, **fields)


def test_both_sides_answer_for_every_node(tmp_path, programs):
    (tmp_path / "snapshot.json").write_text(json.dumps({"kind": "List", "items": list(objects())}))

    run = explore(
        tmp_path, "--snapshot=snapshot.json", f"--kube-version={TESTED}", "--against=1.33.4", "--out=out"
    )

    assert run.status == 0, run.output
    assert [len(each["nodes"]) for each in index(run)["answers"]] == [NODES - REPLICAS] * WORKLOADS
    print(run.output)


def write_fat_list(file, pods, prefix=""):
    """Each pod has 9 KB that we do not keep, as a real one has. A prefix of --- makes the file YAML."""
    nodes = min(pods // 30, 5000)
    unread = {"env": [{"name": f"SETTING_{each}", "value": "x" * 40} for each in range(110)]}
    text = json.dumps(
        pod("web-NUMBER", "nNODE", "ReplicaSet/web-WORKLOAD", {"app": "wWORKLOAD"}, unread=unread)
    )
    with file.open("w") as stream:
        stream.write(prefix + '{"items": [' + ",\n".join(json.dumps(node(f"n{e}")) for e in range(nodes)))
        for number in range(pods):
            own = text.replace("NUMBER", str(number)).replace("WORKLOAD", str(number // 30))
            stream.write(",\n" + own.replace("NODE", str(number % nodes)))
        stream.write('], "kind": "List"}')


def cost_of_reading(file):
    """Return what the command said, and its CPU seconds. It stops at --bin-dir, once it has read the file."""
    limited = ["bash", "-c", 'ulimit -v 1500000 && exec "$@"', "bash"]
    argv = [*limited, CONFORMANCE, "explore", f"--snapshot={file}", "--bin-dir=none", "--out=out"]
    with subprocess.Popen(argv, cwd=file.parent, stderr=subprocess.PIPE, text=True) as child:
        said = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
    file.unlink()
    assert os.waitstatus_to_exitcode(status) == 2, said
    print(f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB: {said}")
    return said, usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize(("pods", "says"), [(150_000, "--bin-dir"), (230_000, "the limit is 200,000")])
def test_json_is_read_or_refused_within_a_minute_and_1500_mb(tmp_path, pods, says):
    write_fat_list(file := tmp_path / "snapshot.json", pods)

    said, seconds = cost_of_reading(file)

    assert says in said
    assert seconds < 60


def test_the_cost_of_yaml_is_linear(tmp_path):
    seconds = []
    for pods in (3_000, 15_000):
        write_fat_list(file := tmp_path / "snapshot.yaml", pods, "--- ")
        said, spent = cost_of_reading(file)
        assert "--bin-dir" in said
        seconds.append(spent)

    assert seconds[1] < 6 * seconds[0]
