"""Real runs that change gates and releases."""

import re
from contextlib import closing

import pytest

from conformance.base.components import KUBE_COMPONENTS
from tests.support.mirrors import ReleaseMirror
from tests.support.runs import NEWEST, bin_dir, conformance_run, when_serving, with_fault, write_scenarios

NOMINATE = "NominatedNodeNameForExpectation"
# An area that the tested release skips, and the newer cases of two more.
NEWER_AREAS = [
    "gang.*",
    "capacity.scoring-on-by-default",
    "capacity.scoring-survives-missing-capacity",
    "nomination.on-by-default",
    "nomination.cleared-after-rejection",
]


def dropping(flag):
    return when_serving(
        f'for a; do shift; case "$a" in {flag}=*) ;; *) set -- "$@" "$a";; esac; done\nexec "$real" "$@"'
    )


@pytest.mark.long
def test_lifecycle_profile_is_green(tmp_path, programs):
    run = conformance_run(tmp_path, "--profile=lifecycle", "--upgrade-from=1.33.4", "-n4")

    assert run.status == 0, run.output
    others = {id: case for id, case in run.cases.items() if case["outcome"] != "passed"}
    assert others.pop("lifecycle.rollback-keeps-stateful-set")["outcome"] == "known-defect"
    assert "--provider kind" in others.pop("lifecycle.kubeadm-upgrade")["reason"]
    assert all("1.35 and later" in case["reason"] for case in others.values())
    up = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]
    legs = ((up, "1.34.3"), (up[::-1], "1.33.4"), (up, "1.34.3"))
    upgrade = run.cases["lifecycle.upgrade-downgrade-upgrade"]
    assert [(each["component"], each["version"]) for each in upgrade["restarts"]] == [
        (component, version) for order, version in legs for component in order
    ]
    assert upgrade["rerun"].endswith("--kube-version 1.34.3 --upgrade-from 1.33.4")
    emulated = [
        each["emulated_version"] for each in run.cases["lifecycle.upgrade-through-emulation"]["restarts"]
    ]
    assert emulated == ["1.33"] * 3 + [None] * 3
    assert "load balancer" in run.output


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "pod"), [("DaemonSet", "daemon-1-"), ("Deployment", "deployment-1-"), ("StatefulSet", "set-1-")]
)
def test_traffic_fails_an_upgrade_that_replaces_settled_pods(tmp_path, programs, kind, pod):
    fault = with_fault(f"HasNewPodDefault {kind}")
    folder = bin_dir(tmp_path, programs, kube_controller_manager=fault)
    mine = write_scenarios(
        tmp_path,
        """
        @scenario("mine.upgrade", starts_on=Release.PREVIOUS, needs=Traffic.NEEDS)
        def test_upgrade(world):
            with Traffic(world).in_flight():
                world.api_server.restart(release=Release.CURRENT)
                world.controller_manager.restart(release=Release.CURRENT)
        """,
    )

    run = conformance_run(tmp_path, mine, f"--bin-dir={folder}", "--upgrade-from=1.33.4", "-n1")

    assert (run.status, run.outcomes) == (1, {"mine.upgrade": "failed"}), run.output
    assert re.match(rf"Expected pod {pod}\S+ never to be replaced", run.cases["mine.upgrade"]["reason"])


@pytest.mark.busy
@pytest.mark.parametrize(
    "patterns",
    [
        pytest.param(NEWER_AREAS, id="newer-areas"),
        pytest.param([], id="core", marks=pytest.mark.long),
    ],
)
def test_newest_release_is_green(tmp_path, newest_programs, patterns):
    only = [f"--only={pattern}" for pattern in patterns]

    core = conformance_run(
        tmp_path, "--source=go", f"--kube-version={NEWEST}", "--profile=core", "-n4", *only
    )

    assert core.status == 0, core.output
    assert set(core.outcomes.values()) - {"skipped"} == {"passed", "known-defect"}
    crash = core.cases["capacity.scoring-survives-missing-capacity"]
    assert (crash["outcome"], "nil pointer dereference" in crash["reason"]) == ("known-defect", True)
    assert {each["components"]["kube-scheduler"]["version"] for each in core.report["clusters"]} == {NEWEST}


@pytest.mark.long
def test_gangs_wait_at_permit_on_the_last_release_that_does_so(tmp_path, go):
    run = conformance_run(tmp_path, "--source=go", "--kube-version=1.37.2", "--only=lifecycle.*-at-permit*")

    assert (run.status, run.report["result"]) == (0, "success"), run.output


@pytest.mark.long
def test_flip_gate_reports_the_outcomes_that_differ(tmp_path, programs):
    mine = write_scenarios(
        tmp_path,
        """
        @scenario("mine.same")
        def test_same(world):
            world.nodes(1)
            world.pod().wait_bound()

        @scenario("mine.differs")
        def test_differs(world):
            world.nodes(1)
            storage = world.storage(hold=True)
            pod, _, _ = world.pod_in_prebind(storage)
            world.wait_for_sentinel(storage)
            pod.expect_nominations()

        @scenario("mine.decides", gates={NOMINATE: False})
        def test_decides(world):
            world.nodes(1)
            world.pod().wait_bound()
        """,
    )
    gate = f"kube-scheduler:{NOMINATE}"

    run = conformance_run(tmp_path, mine, "--flip-gate", gate, "-n2")

    assert run.status == 1, run.output
    assert run.outcomes == {
        f"mine.same[{NOMINATE}=off]": "passed",
        f"mine.same[{NOMINATE}=on]": "passed",
        f"mine.differs[{NOMINATE}=off]": "passed",
        f"mine.differs[{NOMINATE}=on]": "failed",
        "mine.decides": "passed",
        f"lifecycle.gate-flip[flipped={gate}]": "passed",
    }
    difference = {"case": "mine.differs", "version": "1.34.3", "off": "passed", "on": "failed"}
    assert run.report["flip"] == {"gate": gate, "compared": 2, "differences": [difference]}
    assert ["mine.differs", "passed", "failed"] in map(str.split, run.output.splitlines())
    restarts = run.cases[f"lifecycle.gate-flip[flipped={gate}]"]["restarts"]
    assert [each["gates"] for each in restarts] == [{NOMINATE: False}, {NOMINATE: True}]


def test_a_scheduler_that_ignores_its_gate_flags_never_passes(tmp_path, programs):
    """A gate that is on by default gets as far as the restart."""
    folder = bin_dir(tmp_path, programs, kube_scheduler=dropping("--feature-gates"))
    options = [
        "--flip-gate=kube-scheduler:SchedulerAsyncPreemption",
        "--only=lifecycle.nomination-gate-flip[clearing=off]",
    ]

    run = conformance_run(tmp_path, f"--bin-dir={folder}", *options, "-n2")

    assert run.status == 3
    assert set(run.outcomes.values()) == {"error"}
    flip = run.cases["lifecycle.gate-flip[flipped=kube-scheduler:SchedulerAsyncPreemption]"]
    assert "SchedulerAsyncPreemption=false, but the running one reports true" in flip["reason"]


def test_a_component_that_ignores_the_emulated_version_is_an_error(tmp_path, programs):
    folder = bin_dir(tmp_path, programs, kube_scheduler=dropping("--emulated-version"))
    source = '@scenario("mine.a")\ndef test(world): world.scheduler.restart(emulated_version="1.33")'

    run = conformance_run(tmp_path, write_scenarios(tmp_path, source), f"--bin-dir={folder}")

    assert run.status == 3
    assert "was asked to emulate 1.33, but the running one does not" in run.output


@pytest.mark.long
@pytest.mark.parametrize("version", ["1.34.3+vendor.2", "1.34.3-rc.1"])
def test_a_vendors_build_or_a_candidate_from_a_mirror(tmp_path, programs, version):
    # Kubernetes' own flag for a vendor's version.
    wrappers = {
        n: f'#!/bin/sh\nexec "{programs[n].path}" --version=v{version} "$@"\n' for n in KUBE_COMPONENTS
    }
    cache = tmp_path / "cache"
    cache.mkdir()
    of_etcd = programs["etcd"].path.parents[3]
    (cache / of_etcd.name).symlink_to(of_etcd)

    with closing(ReleaseMirror(tmp_path / "mirror")) as mirror:
        mirror.publish(version, wrappers)
        run = conformance_run(
            tmp_path,
            *("--source=release", f"--kube-version=v{version}", "--only=binding.claim-deleted[gate=on]"),
            CONFORMANCE_RELEASE_MIRROR=mirror.url,
            CONFORMANCE_CACHE_DIR=cache,
            NO_PROXY="127.0.0.1",
        )

    assert run.status == 0, run.output
    (case,) = run.cases.values()
    assert case["version"] == version
    assert case["rerun"].endswith(f"--kube-version {version} --source release")
