"""A scenario that has checked nothing does not pass, and Kubernetes is not blamed for the suite's gaps."""

import pytest

from conformance.base.data import cluster_data
from tests.support.runs import conformance_run, write_scenarios

SCENARIOS = """
import asyncio, functools, os, sys, threading, time, pytest
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

def dry(world):
    world.expect(False, "rain", "it was dry")

def bare():
    assert 1 == 2

def joined(target, *arguments):
    thread = threading.Thread(target=target, args=arguments)
    thread.start()
    thread.join()

def wrapped(function):
    return functools.wraps(function)(lambda world: function(world))

def workload(kind, **spec):
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template, **spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web"}, "spec": spec}

def wait_placed(world):
    pods = lambda: world.history.all(kinds.POD)
    world.wait_until("a bound pod", lambda: any(each["spec"].get("nodeName") for each in pods()), str)

@scenario("mine.thread-expects")
def a(world): joined(dry, world)

@scenario("mine.thread-asserts")
def b(world): joined(bare)

@scenario("mine.thread-breaks")
def c(world): joined(lambda: world.nodez(1))

@scenario("mine.future-unread")
def d(world):
    with ThreadPoolExecutor() as pool:
        pool.submit(bare)

@scenario("mine.future-read")
def e(world):
    with pytest.raises(ExpectationFailed):
        ThreadPoolExecutor().submit(dry, world).result()

@scenario("mine.other-pool")
def f(world):
    with ThreadPool(1) as pool:
        pool.apply_async(dry, [world]).wait()

@scenario("mine.pool-unread")
def f2(world):
    with ThreadPool(1) as pool:
        pool.map_async(lambda _: bare(), [1]).wait()

@scenario("mine.pool-read")
def f3(world):
    with ThreadPool(1) as pool, pytest.raises(AssertionError):
        pool.apply(bare)

async def asserting():
    bare()

@scenario("mine.task-unread")
def f4(world):
    async def main():
        await asyncio.wait([asyncio.create_task(asserting())])
    asyncio.run(main())

@scenario("mine.task-read")
def f5(world):
    with pytest.raises(AssertionError):
        asyncio.run(asserting())

@scenario("mine.skip-after-thread")
def g(world):
    joined(dry, world)
    pytest.skip("never mind")

@scenario("mine.generator")
@wrapped
def h(world):
    yield dry(world)

@scenario("mine.coroutine")
@wrapped
async def i(world): dry(world)

@scenario("mine.returns-comparison")
def j(world): return 1 == 2

@scenario("mine.returns-handle")
def k(world): return world.nodes(1)

@scenario("mine.uncalled-condition")
def l(world): world.expect(lambda: False, "rain", "it was dry")

@scenario("mine.lazy-condition")
def m(world): world.wait_until("rain", lambda: (False for _ in "a"), str)

@scenario("mine.misspelt-field")
def n(world): world.pod(spec={"nodeSelecter": {"a": "b"}})

@scenario("mine.misspelt-patch")
def o(world): world.nodes(1)[0].patch({"spec": {"unschedulible": True}})

@scenario("mine.gated-field")
def p(world): world.pod(spec={"hostnameOverride": "other"})

@scenario("mine.status-patched")
def q(world):
    pod = world.pod_without_kubelet()
    pod.patch({"metadata": {"labels": {"a": "b"}}, "status": {"message": "hello"}})
    assert (pod.latest["status"].get("message"), pod.latest["metadata"]["labels"]["a"]) == ("hello", "b")

@scenario("mine.exported-objects")
def r(world):
    service = {"type": "ExternalName", "externalName": "a.test", "internalTrafficPolicy": "Cluster"}
    world.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": service})
    world.create({**workload("Deployment", replicas=0), "status": {"replicas": 3}})

@pytest.fixture
def checker():
    go, threads = threading.Event(), []
    def start(target):
        threads.append(threading.Thread(target=lambda: go.wait() and target()))
        threads[-1].start()
    yield start
    go.set()
    threads[0].join()

@scenario("mine.joined-by-fixture")
@pytest.mark.parametrize("check", ["holds", "fails"])
def r2(world, checker, check): checker(bare if check == "fails" else str)

@scenario("mine.caught-in-thread")
def r3(world):
    def expecting():
        with pytest.raises(ExpectationFailed):
            dry(world)
    joined(expecting)

@scenario("mine.swapped-arguments")
def r4(world): world.expect("rain", 1 == 2, "it was dry")

@scenario("mine.lazy-handle")
def r5(world): world.nodes(1)[0].wait_until("to be wet", lambda node: (False for _ in node))

@scenario("mine.created-workload")
def s(world):
    world.nodes(1)
    world.create(workload("StatefulSet"))
    wait_placed(world)

@scenario("mine.no-scheduler")
def t(world):
    world.nodes(1)
    spec = workload("Pod")["spec"]["template"]["spec"]
    world.client.create(kinds.POD, {"metadata": {"name": "a"}, "spec": spec})
    world.handle(Pod, "a").expect_never_bound()

@scenario("mine.exits")
@pytest.mark.parametrize("how", ["sys", "os", "pytest"])
def u(world, how):
    {"sys": sys.exit, "os": os._exit, "pytest": lambda code: pytest.exit("enough", code)}[how](0)

@scenario("mine.other-world")
@pytest.mark.parametrize("world", ["fake"])
def v(world): pass

@scenario("mine.swallowed-by-conftest")
def swallowed(world): dry(world)

@scenario("mine.replaced-by-conftest")
def replaced(world): dry(world)

@scenario("mine.failed-by-conftest")
def soft(world): pass

@scenario("mine.nested")
def w(world):
    @scenario("mine.inner")
    def inner(world): dry(world)

@scenario("mine.subtests")
def x(world, subtests):
    for day in ("rain", "dry", "rain"):
        with subtests.test():
            world.nodes(1)
            assert day == "rain"

@scenario("mine.passing-subtests")
def x2(world, subtests):
    for _ in "ab":
        with subtests.test():
            world.nodes(1)

@scenario("mine.expected-to-fail")
@pytest.mark.xfail
def y(world): dry(world)

@scenario("mine.later-gate", since="1.99", gates={"NotYetInvented": True})
def z(world): pass

@scenario("mine.controllers-on-demand")
def controllers(world):
    world.nodes(1)
    quota = {"metadata": {"name": "one"}, "spec": {"hard": {"pods": "1"}}}
    world.create({"apiVersion": "v1", "kind": "ResourceQuota", **quota})
    world.create(workload("DaemonSet"))
    wait_placed(world)
    with pytest.raises(SetupError, match="exceeded quota"):
        world.pod()

@scenario("mine.daemon-still-expects")
def daemon(world):
    pod, begun = world.pod(), threading.Event()
    waiting = functools.partial(world.wait_until, "rain", lambda: begun.set() or pod.is_bound, str)
    threading.Thread(target=waiting, daemon=True).start()
    begun.wait()
"""
CONFTEST = """
import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except AssertionError:
        if item.name != "swallowed":
            raise

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if (item.name, call.when) == ("soft", "call"):
        report.outcome, report.longrepr = "failed", "a soft assertion"
    return report

def pytest_pyfunc_call(pyfuncitem):
    return pyfuncitem.name == "replaced" or None
"""
EXPECTED = {
    "thread-expects": ("failed", "Expected rain"),
    "thread-asserts": ("failed", "1 == 2"),
    "thread-breaks": ("error", "nodez"),
    "future-unread": ("failed", "1 == 2"),
    "future-read": ("passed", ""),
    "other-pool": ("failed", "Expected rain"),
    "pool-unread": ("failed", "1 == 2"),
    "pool-read": ("passed", ""),
    "task-unread": ("failed", "1 == 2"),
    "task-read": ("passed", ""),
    "skip-after-thread": ("failed", "Expected rain"),
    "daemon-still-expects": ("error", "Join that thread"),
    "generator": ("error", "returned a generator"),
    "coroutine": ("error", "returned a coroutine"),
    "returns-comparison": ("error", "returned False"),
    "returns-handle": ("passed", ""),
    "uncalled-condition": ("error", "always true"),
    "lazy-condition": ("error", "always true"),
    "misspelt-field": ("error", 'unknown field "spec.nodeSelecter"'),
    "misspelt-patch": ("error", 'unknown field "spec.unschedulible"'),
    "gated-field": ("skipped", "spec.hostnameOverride"),
    "status-patched": ("passed", ""),
    "exported-objects": ("passed", ""),
    "joined-by-fixture[check=holds]": ("passed", ""),
    "joined-by-fixture[check=fails]": ("error", "1 == 2"),
    "caught-in-thread": ("passed", ""),
    "swapped-arguments": ("error", "Swap them"),
    "lazy-handle": ("error", "always true"),
    "created-workload": ("passed", ""),
    "no-scheduler": ("error", "never started"),
    "controllers-on-demand": ("passed", ""),
    **{f"exits[how={how}]": ("error", "tried to end the process") for how in ("sys", "os", "pytest")},
    "other-world[world=fake]": ("error", "did not run on a cluster"),
    "swallowed-by-conftest": ("failed", "Expected rain"),
    "replaced-by-conftest": ("error", "did not run to its end"),
    "failed-by-conftest": ("failed", "a soft assertion"),
    "nested": ("error", "mine.inner would never run"),
    "subtests": ("failed", "'dry' == 'rain'"),
    "passing-subtests": ("passed", ""),
    "expected-to-fail": ("failed", "Expected rain"),
    "later-gate": ("skipped", "1.99 and later"),
}


def test_outcomes(tmp_path, programs):
    (tmp_path / "conftest.py").write_text(CONFTEST)

    run = conformance_run(tmp_path, write_scenarios(tmp_path, SCENARIOS), "-n1")

    seen = {id.removeprefix("mine."): (case["outcome"], case["reason"]) for id, case in run.cases.items()}
    assert seen.keys() == EXPECTED.keys(), run.output
    wrong = {
        id: seen[id]
        for id, (to_be, says) in EXPECTED.items()
        if seen[id][0] != to_be or says not in seen[id][1]
    }
    assert wrong == {}
    assert run.status == 1


DEFECTS = """
schema: 1
defects:
  - {scenario: "*", affected: all, upstream: unreported, fails: "*n*"}
  - {scenario: "mine.killed[entry=quoting]", affected: all, upstream: unreported,
     fails: "Expected kube-scheduler to keep running, but it was killed"}
  - {scenario: "mine.killed[entry=naming]", affected: all, upstream: unreported,
     fails: "*(invariant no-component-crashed)"}
"""
KILLING = """
import psutil, pytest

@scenario("mine.killed")
@pytest.mark.parametrize("entry", ["vague", "quoting", "naming"])
def killed(world, entry):
    world.pod()
    next(each for each in psutil.Process().children() if each.name() == "kube-scheduler").kill()
    world.wait_until("the end of time", lambda: False, str)
"""


@pytest.mark.long
def test_only_an_entry_that_names_an_invariant_excuses_it(tmp_path, programs):
    (tmp_path / "mine.yaml").write_text(DEFECTS)

    run = conformance_run(tmp_path, write_scenarios(tmp_path, KILLING), "--known-defects=mine.yaml", "-n1")

    assert list(run.outcomes.values()) == ["failed", "known-defect", "known-defect"], run.output


@pytest.mark.long
def test_a_defect_that_a_gate_avoids_is_not_fixed(tmp_path, programs):
    only = "--only=placement.deleted-rule-owner-wakes-pod"

    run = conformance_run(
        tmp_path, only, "--kube-version=1.33.4", "--feature-gates=SchedulerQueueingHints=false"
    )

    assert set(run.outcomes.values()) == {"passed"}, run.output
    assert all("SchedulerQueueingHints" in case["reason"] for case in run.cases.values())


def test_nor_is_it_on_one_side_of_a_varied_gate(tmp_path, programs):
    source = """
    @scenario("mine.varied", vary={"gate": NOMINATE})
    def varied(world, gate):
        world.expect(not gate, "rain", "it was dry")
    """
    entry = "{scenario: mine.varied, affected: all, upstream: unreported, fails: Expected rain}"
    (tmp_path / "mine.yaml").write_text(f"schema: 1\ndefects: [{entry}]")

    run = conformance_run(tmp_path, write_scenarios(tmp_path, source), "--known-defects=mine.yaml", "-n1")

    assert run.outcomes == {"mine.varied[gate=on]": "known-defect", "mine.varied[gate=off]": "passed"}


@pytest.mark.long
def test_a_flip_counts_only_where_the_component_has_the_gate(tmp_path, programs):
    source = """
    @scenario("mine.older", needs=[Ability.CHANGE_MINOR])
    def older(world):
        world.scheduler.start(release=Release.PREVIOUS)

    @scenario("mine.current")
    def current(world):
        world.scheduler.start()
    """
    options = ["--flip-gate=kube-scheduler:NominatedNodeNameForExpectation", "--upgrade-from=1.33.4", "-n2"]

    run = conformance_run(tmp_path, write_scenarios(tmp_path, source), *options)

    assert run.report["flip"]["compared"] == 1
    assert "Not compared, since kube-scheduler 1.33.4 could not run with" in " ".join(run.output.split())
    assert "mine.older" in (run.out / "summary.md").read_text()


@pytest.mark.parametrize("release", ["programs", "newest_programs"])
def test_the_list_of_gates_has_those_of_the_tested_releases(request, release):
    offered = {
        gate for program in request.getfixturevalue(release).values() for gate in program.gate_defaults
    }

    assert len(offered) > 100
    assert offered - set(cluster_data("gates")["names"]) == set()
