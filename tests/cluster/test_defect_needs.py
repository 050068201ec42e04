"""Who can meet a known defect, as the real programs and the suite's own cases tell it."""

from dataclasses import replace

import pytest
import yaml

from conformance.base.data import KNOWN_DEFECTS
from conformance.base.versions import Version
from conformance.plugin.config import RunConfig
from conformance.plugin.listed import with_needs
from conformance.providers.local.provider import LocalProvider
from conformance.render.reasons import note_on
from conformance.results.defects_file import read_defects
from conformance.runner import driver
from tests.support.runs import TESTED, conformance_run

DEFECTS = {each.scenario: each for each in read_defects(KNOWN_DEFECTS)}
POD_LEVEL, DEVICES = "score.pod-level-requests-of-pod", "devices.huge-counts-are-an-error"
ASYNC = "preemption.vanished-victims-strand-nobody[victims=already-preempted]"
SCORING = "capacity.scoring-survives-missing-capacity"
SELINUX = "volumes.selinux-warns-of-nothing-else[pods=first-finished]"
OF_CONTROLLER = "devices.finished-pod-leaves-a-shared-claim"
WITH_SELINUX = "kube-controller-manager:--controllers=*,selinux-warning-controller"


def can_be_met(defect, provider):
    return not note_on(defect, None, provider).features_off


@pytest.fixture(scope="module")
def cases():
    return driver.collect((), RunConfig(named_profiles=("core",)))[0]


def completed(defect, cases):
    return with_needs(defect, next(case for case in cases if case.matches(defect.scenario)))


def provider_with(**options):
    return LocalProvider(RunConfig.from_options(options).cluster, Version.parse(TESTED), print)


@pytest.mark.parametrize(
    ("scenario", "gates", "is_met"),
    [
        (POD_LEVEL, "", True),
        (POD_LEVEL, "PodLevelResources=false", False),
        (POD_LEVEL, "kube-apiserver:PodLevelResources=false", False),
        (POD_LEVEL, "kube-controller-manager:PodLevelResources=false", True),
        (DEVICES, "DynamicResourceAllocation=false", False),
        (ASYNC, "kube-scheduler:SchedulerAsyncPreemption=false", False),
        (ASYNC, "kube-apiserver:SchedulerAsyncPreemption=false", True),
        (ASYNC, "AllBeta=false", False),
        (SCORING, "", False),
        (SCORING, "kube-apiserver:StorageCapacityScoring=true", False),
        (SCORING, "kube-scheduler:StorageCapacityScoring=true", True),
        (SCORING, "AllAlpha=true", True),
        (OF_CONTROLLER, "kube-controller-manager:DynamicResourceAllocation=false", False),
    ],
)
def test_a_gate_counts_in_the_component_that_has_the_defect(cases, scenario, gates, is_met):
    assert can_be_met(completed(DEFECTS[scenario], cases), provider_with(feature_gates=[gates])) == is_met


def test_a_defect_of_a_controller_that_is_disabled_by_default_needs_it_named(cases):
    defect, by_default = completed(DEFECTS[SELINUX], cases), provider_with(stock=True)

    assert not can_be_met(defect, by_default)
    assert note_on(defect, None, by_default).advice.startswith(
        "It cannot affect you, because selinux-warning-controller is off"
    )
    assert can_be_met(defect, provider_with(component_flag=[WITH_SELINUX]))


@pytest.mark.parametrize(
    ("pattern", "gates"),
    [
        ("devices.search-has-a-time-limit[gate=on]", ("kube-scheduler:DRASchedulerFilterTimeout",)),
        ("devices.search-has-a-time-limit", ()),
        (SCORING, ("kube-scheduler:StorageCapacityScoring",)),
        ("capacity.scoring-survives-*", ()),
    ],
)
def test_a_case_gives_only_the_gates_that_hold_for_the_whole_entry(cases, pattern, gates):
    assert completed(replace(DEFECTS[SCORING], scenario=pattern), cases).gates == gates


def test_under_emulation_the_gates_are_those_that_the_components_report(cases, tmp_path):
    sections = ("apiServer", "controllerManager", "scheduler")
    kubeadm = {"apiVersion": "kubeadm.k8s.io/v1beta3", "kind": "ClusterConfiguration"}
    kubeadm |= {each: {"extraArgs": {"emulated-version": "1.33"}} for each in sections}
    (tmp_path / "kubeadm.yaml").write_text(yaml.safe_dump(kubeadm))
    provider = provider_with(cluster_config=str(tmp_path / "kubeadm.yaml"))

    provider.read_gates_back()

    met = [
        each for each in (POD_LEVEL, DEVICES, ASYNC) if can_be_met(completed(DEFECTS[each], cases), provider)
    ]
    assert met == [ASYNC]
    # 1.34 introduced it, on by default.
    assert provider.is_off("DRASchedulerFilterTimeout")


@pytest.mark.parametrize(("version", "is_met"), [("v1beta3", False), ("v1beta4", True)])
def test_a_kind_patch_turns_a_gate_off_only_where_kind_applies_it(cases, tmp_path, version, is_met):
    patch = {"apiVersion": f"kubeadm.k8s.io/{version}", "kind": "ClusterConfiguration"}
    patch["scheduler"] = {"extraArgs": {"feature-gates": "PodLevelResources=false"}}
    kind = {"apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster"}
    (tmp_path / "kind.yaml").write_text(
        yaml.safe_dump(kind | {"kubeadmConfigPatches": [yaml.safe_dump(patch)]})
    )

    provider = provider_with(cluster_config=str(tmp_path / "kind.yaml"))

    assert can_be_met(completed(DEFECTS[POD_LEVEL], cases), provider) == is_met


def test_a_case_is_skipped_if_it_uses_a_feature_that_the_user_has_turned_off(tmp_path):
    off = ["kube-scheduler:PodLevelResources", "DynamicResourceAllocation"]
    off += ["MatchLabelKeysInPodTopologySpread", "VolumeAttributesClass"]
    ids = [POD_LEVEL, DEVICES, "placement.label-keys-merged-into-selector"]
    ids += ["matching.attributes-class-is-provisioned"]
    options = [*(f"--feature-gates={gate}=false" for gate in off), *(f"--only={id}" for id in ids)]

    run = conformance_run(tmp_path, *options, "-n1")

    assert run.outcomes == dict.fromkeys(ids, "skipped")
    assert "PodLevelResources, but your kube-scheduler has it off" in run.cases[POD_LEVEL]["reason"]
