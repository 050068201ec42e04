"""Which of the suite's own known defects block for whom, and which patch release is recommended."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from conformance.base.gates import gate_name
from conformance.base.versions import Version
from conformance.configuration.settings import Configuration, Settings
from conformance.plugin.config import RunConfig
from conformance.qualify.inputs import Inputs
from conformance.qualify.options import QualifyOptions
from conformance.qualify.preflight_step import PreflightStep
from conformance.render.qualification import Page
from conformance.results.defects_file import read_defects
from conformance.verdict.evidence import Evidence, FailOn, PreflightResult, QualifyStep
from conformance.workloads.example import HOST, REQUIRED, cluster, manifests, new
from conformance.workloads.matching import read_workloads
from tests.support.evidence import judged

NOT_IN = "filter.affinity-selects-namespaces[namespaces=not-in]"
GATED = "preemption.gated-preemptor-is-retried"
VANISHED = "preemption.vanished-victims-strand-nobody[victims=already-preempted]"
ASYNC = "SchedulerAsyncPreemption"
# The gates that listed defects need, and that each minor has off by default.
OFF = {34: {"StorageCapacityScoring", "DRAPartitionableDevices"}}
OFF[33] = OFF[34] | {"DynamicResourceAllocation", "DRAPrioritizedList", "PodLevelResources"}
OFF[32] = OFF[33] | {ASYNC, "InPlacePodVerticalScaling", "SELinuxChangePolicy"}
OFF[31] = OFF[32]


@pytest.fixture(scope="module")
def inputs():
    return Inputs(RunConfig(), QualifyOptions())


def side(release, *also_off, config=None):
    version = Version.parse(release)
    provider = SimpleNamespace(
        read_gates_back=lambda: None,
        is_off=lambda gate: gate_name(gate) in {*OFF[version.minor], *also_off},
        is_disabled="selinux-warning-controller".__eq__,
        takes=bool,
    )
    return SimpleNamespace(
        name=release, version=version, stands_for=version, provider=provider, config=config or RunConfig()
    )


def listed(inputs, old=None, to=None, **fields):
    """Return the evidence of an upgrade in which only the list of known defects was looked at."""
    old, to = old or side("1.33.4"), to or side("1.34.3")
    blank = Evidence(
        str(old.version), str(to.version), steps=(QualifyStep.PREFLIGHT,), early_end=None, **fields
    )
    return replace(
        blank, defects=inputs.listed_defects(blank, old, to), later_patches=inputs.later_patches(to)
    )


def given(folder, snapshot=(), own=()):
    for name, items in (("cluster.json", snapshot), ("apps.json", own)):
        (folder / name).write_text(json.dumps({"kind": "List", "items": items}))
    return read_workloads(
        folder / "cluster.json" if snapshot else None, folder / "apps.json" if own else None
    )


def ids(result, section="blockers"):
    return {each.id for each in result.findings[section]}


def app(name, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "c"}], **spec}}
    return new("apps/v1", "Deployment", name, "team-1", spec={"template": template})


@pytest.mark.parametrize("has_manifests", [True, False])
def test_the_healthy_example_may_upgrade(inputs, tmp_path, has_manifests):
    items = cluster(6)

    result = judged(listed(inputs), (), given(tmp_path, items, manifests(items) * has_manifests))

    assert (result.answer, result.recommended) == ("go", None)
    # The old release has VANISHED too, but there it ends after five minutes.
    assert ids(result, "warnings") == {*ids(result, "new_defects"), VANISHED} > {NOT_IN, GATED}
    assert "not the newest: the suite knows of 1.34.13" in Page(result, "").as_markdown()


def test_one_not_in_selector_blocks_until_a_later_patch(inputs, tmp_path):
    items = cluster(6, traps=["not-in"])
    workloads = given(tmp_path, items, manifests(items))

    page = Page(judged(listed(inputs), (), workloads), "").as_json()

    (blocker,) = page["blockers"]
    assert (page["verdict"], blocker["id"], page["recommended"]) == ("no-go", NOT_IN, "1.34.13")
    assert "traps/Deployment/not-in (apps.json)" in blocker["detail"]
    assert page["next_step"].startswith("Qualify 1.34.13 instead.")
    assert judged(listed(inputs, to=side("1.34.13")), (), workloads).answer == "go"
    assert judged(listed(inputs), [NOT_IN], workloads).recommended is None


def test_with_no_workloads_only_what_the_old_release_had_on_blocks(inputs):
    result = judged(listed(inputs))

    assert ids(result) == {NOT_IN, GATED}
    assert {each.spared for each in result.findings["warnings"] if "devices" in each.id} == {"new-feature"}


def test_a_gate_that_acts_on_existing_pods_blocks_although_the_old_release_had_it_off(inputs):
    result = judged(listed(inputs, side("1.32.3"), side("1.33.4")))

    assert VANISHED in ids(result)
    assert "filter.resizing-pod-counts-at-its-larger-size[resize=swapping]" in ids(result, "warnings")


def test_every_new_defect_can_be_made_to_block(inputs, tmp_path):
    evidence = listed(inputs, fail_on=FailOn.NEW_DEFECT)

    for each in (evidence, replace(evidence, hops=[replace(evidence, fail_on=FailOn.BLOCKER)])):
        result = judged(each, (), given(tmp_path, cluster(6)))
        assert ids(result) == ids(result, "new_defects") > {"score.pod-level-requests-of-pod"}


def apart_from(name):
    term = {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": HOST}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


def with_devices(request, **devices):
    spec = {"spec": {"devices": {"requests": [request], **devices}}}
    return [new("resource.k8s.io/v1", "ResourceClaimTemplate", "gpu", "team-1", spec=spec), USES_GPU]


USES_GPU = app("own", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpu"}])
ALL, POOLS = (
    {"allocationMode": "All"},
    "all-of-a-pool[pool=spans-nodes] all-of-a-pool[pool=incomplete-elsewhere]",
)
CHOICE, BUILDS = (
    f"request-decides-node[asks={each}]" for each in ("all-as-second-choice", "same-version-of-two-builds")
)
# Each row has manifests to add to the healthy example, and the ids that then block, without their area.
ADDED = {
    "apart from itself": ([app("own", priorityClassName="high", **apart_from("own"))], ""),
    "apart from an equal": ([app("own", **apart_from("other")), app("other")], ""),
    "apart from a lower": (
        [app("own", priorityClassName="high", **apart_from("other")), app("other")],
        GATED,
    ),
    "apart from a higher": (
        [app("own", **apart_from("other")), app("other", priorityClassName="high")],
        GATED,
    ),
    "apart from an unknown": ([app("own", **apart_from("elsewhere"))], GATED),
    "a low severity": ([app("own", resources={"requests": {"cpu": "1"}})], ""),
    "one device": (with_devices({"exactly": {"count": 1}}), ""),
    "all devices": (with_devices({"exactly": ALL}), POOLS),
    "all devices in v1beta1": (with_devices(ALL), POOLS),
    "all as a choice": (with_devices({"firstAvailable": [{}, ALL]}), f"{POOLS} {CHOICE}"),
    "a constraint": (with_devices({}, constraints=[{"matchAttribute": "a/b"}]), BUILDS),
    "a huge count": (with_devices({"exactly": {"count": 2**63 - 1}}), "huge-counts-are-an-error"),
    "an unknown claim": ([USES_GPU], f"{POOLS} {CHOICE} {BUILDS} huge-counts-are-an-error"),
    "a shared claim": (
        [
            new("resource.k8s.io/v1", "ResourceClaim", "gpu", "team-1", spec={"devices": {"requests": [{}]}}),
            app("own", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]),
        ],
        "finished-pod-leaves-a-shared-claim",
    ),
}


@pytest.mark.parametrize("row", ADDED)
def test_a_workload_is_blamed_for_just_what_it_can_meet(inputs, tmp_path, row):
    own, blockers = ADDED[row]

    result = judged(listed(inputs), (), given(tmp_path, cluster(6), own))

    assert {each.removeprefix("devices.") for each in ids(result)} == set(blockers.split())


def test_unread_input_is_never_go_and_hides_no_blocker(inputs, tmp_path):
    unread = new("example.com/v1", "Database", "db", spec={})

    for traps, answer in (([], "unknown"), (["not-in"], "no-go")):
        workloads = given(tmp_path, cluster(6), [*manifests(cluster(6, traps=traps)), unread])
        result = judged(listed(inputs), (), workloads)
        assert result.answer == answer
        assert "none of your workloads" not in Page(result, "").as_markdown().lower()


@pytest.mark.parametrize(
    ("spec", "blockers"),
    [
        ({}, set()),
        (apart_from("own"), {GATED}),
        ({"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]}, {GATED}),
        ({"topologySpreadConstraints": [{"whenUnsatisfiable": "ScheduleAnyway"}]}, set()),
    ],
)
def test_only_a_snapshot_shows_that_a_hard_rule_meets_no_other_priority(inputs, tmp_path, spec, blockers):
    alone = given(tmp_path, (), [app("own", **spec)])

    assert ids(judged(listed(inputs), (), alone)) == blockers
    assert not ids(judged(listed(inputs), (), given(tmp_path, cluster(6)).with_manifests_of(alone)))


@pytest.mark.parametrize(
    ("resource", "device_class", "is_ruled_out"),
    [
        ("deviceclass.resource.kubernetes.io/gpu", {}, False),
        ("example.com/gpu", {"extendedResourceName": "example.com/gpu"}, False),
        ("example.com/gpu", None, False),
        ("example.com/gpu", {}, True),
        ("cpu", {"extendedResourceName": "example.com/gpu"}, True),
    ],
)
def test_an_extended_resource_may_be_a_device(tmp_path, resource, device_class, is_ruled_out):
    own = app("own", containers=[{"name": "c", "resources": {"limits": {resource: "1"}}}])
    others = [new("v1", "Node", "a"), app("other")]
    others.append(new("resource.k8s.io/v1", "DeviceClass", "gpu", spec=device_class))

    workloads = given(tmp_path, () if device_class is None else others, [own])

    assert workloads.with_all(["device"]) == ([] if is_ruled_out else ["team-1/Deployment/own"])


@pytest.mark.parametrize(("action", "blocks"), [("DoNotSchedule", True), ("ScheduleAnyway", False)])
def test_default_constraints_spread_every_workload(inputs, tmp_path, action, blocks):
    arguments = {"defaultConstraints": [{"whenUnsatisfiable": action}]}
    scheduler = {"profiles": [{"pluginConfig": [{"name": "PodTopologySpread", "args": arguments}]}]}
    configuration = Configuration(settings=Settings(scheduler=scheduler))
    config = SimpleNamespace(cluster=SimpleNamespace(scheduler_command=None, configuration=configuration))
    evidence = listed(inputs, side("1.31.4"), side("1.32.3", config=config))

    result = judged(evidence, (), given(tmp_path, (), [app("own")]))

    assert any("spread" in each for each in ids(result)) == blocks


def test_listed_defects_block_although_the_core_profile_gave_no_report(inputs):
    assert ids(judged(replace(listed(inputs), steps=()))) == {NOT_IN, GATED}


def test_the_preflight_prints_the_defects_that_block(inputs, monkeypatch):
    said = []
    commands = SimpleNamespace(say=said.append, announce=print, left_s=60)
    monkeypatch.setattr(PreflightStep, "_dry_run", lambda *_, **__: PreflightResult())
    monkeypatch.setattr(inputs, "accepted", {GATED: "We know."})

    *_, evidence = PreflightStep(inputs, side("1.33.4"), side("1.34.3"), commands).run(Evidence("a", "b"))

    (line,) = said
    assert next(each for each in evidence.defects if each.id == NOT_IN).new.note.summary in line


def test_a_gate_is_blamed_for_its_own_defects(inputs, tmp_path):
    evidence = listed(inputs, side("1.34.3", ASYNC), side("1.34.3"), gate=ASYNC)

    alone, with_workloads = judged(evidence), judged(evidence, (), given(tmp_path, cluster(6)))

    assert (ids(alone), alone.recommended) == ({VANISHED, GATED}, None)
    (blocker,) = with_workloads.findings["blockers"]
    assert (blocker.id, "team-1/Deployment/frontend" in blocker.workloads) == (VANISHED, True)


def test_a_gate_that_adds_an_api_is_blamed_unless_the_workloads_do_not_use_it(inputs, tmp_path):
    evidence = listed(inputs, side("1.34.3", "DRAPrioritizedList"), side("1.34.3"), gate="DRAPrioritizedList")

    assert ids(judged(evidence)) == {f"devices.{CHOICE}"}
    assert judged(evidence, (), given(tmp_path, cluster(6))).answer == "go"


@pytest.mark.parametrize(
    ("arguments", "section"), [({}, "warnings"), ({"addedAffinity": {"a": 1}}, "blockers")]
)
def test_the_schedulers_configuration_can_be_a_trigger(inputs, arguments, section):
    scheduler = {"profiles": [{"pluginConfig": [{"name": "NodeAffinity", "args": arguments}]}]}
    configuration = Configuration(settings=Settings(scheduler=scheduler))
    config = SimpleNamespace(cluster=SimpleNamespace(scheduler_command=None, configuration=configuration))

    result = judged(
        listed(inputs, side("1.31.4"), side("1.32.3", config=config)),
    )

    assert "filter.node-label-wakes-pod[rule_of=profile]" in ids(result, section)


@pytest.mark.parametrize(
    ("affected", "accepted", "recommended"),
    [
        (["{from: 1.34.0, fixed: 1.34.5}"], (), "1.34.5"),
        (["{from: 1.34.0}"], (), None),
        (["{from: 1.34.0, fixed: 1.34.5}", "{from: 1.34.9}"], (), "1.34.5"),
        (["{from: 1.34.0, fixed: 1.34.5}", "{from: 1.34.9}"], ["d1"], "1.34.9"),
        (["{from: 1.34.0, fixed: 1.34.5}", "{from: 1.34.4}"], (), None),
        (["{from: 1.34.0, fixed: 1.34.5}", "{from: 1.34.4, fixed: 1.34.10}"], (), "1.34.10"),
        (["{from: 1.34.0, fixed: 1.34.5}", "[{fixed: 1.34.0}, {from: 1.34.4}]"], (), "1.34.5"),
        (["{from: 1.34.2}"], (), None),
    ],
)
def test_a_patch_is_recommended_only_if_it_has_fewer_blockers(
    inputs, tmp_path, monkeypatch, affected, accepted, recommended
):
    common = "scenario: capacity.exact-fit, upstream: unreported, fails: Expected rain"
    entries = [f"{{id: d{index}, affected: {each}, {common}}}" for index, each in enumerate(affected)]
    (file := tmp_path / "defects.yaml").write_text(f"schema: 1\ndefects: [{', '.join(entries)}]")
    monkeypatch.setattr(inputs, "defects", read_defects(file))

    result = judged(listed(inputs), accepted)

    assert (ids(result), result.recommended and result.recommended.release) == ({"d0"}, recommended)
