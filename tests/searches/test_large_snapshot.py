"""500 nodes and 10,000 pods, on two releases."""

import json

from tests.support.runs import TESTED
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
