"""Compares a local cluster's start and the core profile with the API server alone, and with kind.

The core profile is bound by CPU, so more workers than the default gain nothing. The API server takes the
largest share. The scheduler's share is mostly starts, since each scenario gets a new scheduler so that no
queue or cache carries over. The case attachment.orphan-removed-after-opt-out also waits for a sweep whose
period of a minute is fixed in the controller.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from statistics import median

from benchmarks import commands
from benchmarks.figures import Figure, spread
from conformance.api import kinds, kubeconfig, objects
from conformance.base.components import API_SERVER, ETCD, SCHEDULER
from conformance.base.errors import SetupError
from conformance.base.polling import poll
from conformance.base.timeouts import Timeouts
from conformance.binaries.cache import Say
from conformance.binaries.choosing import DEFAULT_SOURCE
from conformance.binaries.images import building
from conformance.binaries.programs import Programs
from conformance.providers.cluster import Launch
from conformance.providers.kind.machine import find_kind
from conformance.providers.kind.nodes import KindNodes
from conformance.providers.local.cluster import LocalCluster
from conformance.providers.pool import ClusterPool
from conformance.providers.spec import ClusterSpec

_LIMIT_S = 90
_LOCAL_ROUNDS, _KIND_ROUNDS = 11, 3


def starts(programs: Programs, say: Say) -> Iterator[Figure]:
    local, alone = zip(
        *((_local(programs), _api_server(programs)) for _ in range(_LOCAL_ROUNDS)), strict=True
    )
    basis = f"{spread(local)} against {spread(alone)}"
    yield Figure("Local cluster's start / API server's own", median(local) / median(alone), basis, most=1.25)

    core_s, report = commands.run("core", f"--kube-version={programs[SCHEDULER].version}")
    sooner, core = "Start of three kind nodes / local cluster's", "Core profile / creating that kind cluster"
    try:
        kind = find_kind(say)
    except SetupError as error:
        yield Figure(sooner, None, str(error).splitlines()[0], least=8)
        yield Figure(core, None, f"{core_s:.0f} s for {report.tally}", most=3)
        return
    image = building.node_image(programs, None, DEFAULT_SOURCE, {}, say)
    created, ready = [], []
    for _ in range(_KIND_ROUNDS):
        began = time.monotonic()
        with closing(KindNodes(kind, "two-workers", image, Timeouts())) as nodes:
            created.append(time.monotonic() - began)
            _wait_for_nodes(nodes)
            ready.append(time.monotonic() - began)
    yield Figure(sooner, median(ready) / median(local), f"Nodes ready in {spread(ready)}", least=8)
    basis = f"{core_s:.0f} s for {len(report.scenarios)} cases; `kind create` took {spread(created)}"
    yield Figure(core, core_s / median(created), basis, most=3)


def _local(programs: Programs) -> float:
    pool, began = ClusterPool(LocalCluster, "bench"), time.monotonic()
    with ExitStack() as stack:
        stack.callback(pool.discard)
        pool.lease(ClusterSpec(programs=programs))
        return time.monotonic() - began


def _api_server(programs: Programs) -> float:
    """Return the seconds that the API server alone takes to start, on an etcd that is up and empty."""
    with closing(LocalCluster(ClusterSpec(programs=programs))) as cluster:
        cluster.start(ETCD, Launch())
        began = time.monotonic()
        cluster.start(API_SERVER, Launch())
        return time.monotonic() - began


def _wait_for_nodes(nodes: KindNodes) -> None:
    with closing(kubeconfig.connect(nodes.kubeconfig, f"kind-{nodes.name}", nodes.folder)) as client:

        def are_ready() -> bool:
            conditions = [objects.condition(node, "Ready") or {} for node in client.items(kinds.NODE)]
            return [each.get("status") for each in conditions] == ["True"] * (1 + len(nodes.workers))

        if not poll(are_ready, _LIMIT_S, 0.2):
            raise SetupError(f"kind's nodes were not ready in {_LIMIT_S} s.")
