"""What the suite's own list tells an operator."""

import io
from dataclasses import replace
from types import SimpleNamespace

import pytest
from rich.console import Console

from conformance.base.data import KNOWN_DEFECTS, cluster_data
from conformance.base.errors import SkipKind, UsageError
from conformance.base.versions import Version
from conformance.render.reasons import note_on
from conformance.render.summary import summary
from conformance.render.terminal import Terminal
from conformance.results.defects_file import read_defects
from conformance.results.model import CaseResult, Report, Skip

DEFECTS = read_defects(KNOWN_DEFECTS)


def features(*off):
    return SimpleNamespace(is_off=off.__contains__, is_disabled=off.__contains__, takes=bool)


def test_each_has_an_effect_and_a_trigger_and_each_term_is_used():
    terms = cluster_data("defect-terms")

    assert all(each.triggers for each in DEFECTS)
    assert {each.effect for each in DEFECTS} == set(terms["effects"])
    # workloads/matching.py derives other triggers from these two.
    used = {"extended-resource-class", "hard-rule"}.union(*(each.triggers for each in DEFECTS))
    assert used == set(terms["triggers"])


def test_a_restart_is_advised_only_where_the_case_has_tried_it():
    stalls = [each for each in DEFECTS if each.effect in ("stall", "lasting-stall")]

    assert [each.scenario for each in stalls if not any("it stalled" in text for text in each.fails)] == []


def test_a_defect_behind_a_gate_says_so():
    (crash,) = (each for each in DEFECTS if each.scenario == "capacity.scoring-survives-missing-capacity")
    crash = replace(crash, gates=("kube-scheduler:StorageCapacityScoring",))

    off, on = (note_on(crash, Version(1, 34), each) for each in (features(*crash.gates), features()))

    assert off.advice.startswith("It cannot affect you, because StorageCapacityScoring is off")
    assert on.advice.startswith("It needs StorageCapacityScoring on.")
    assert (on.severity, on.upstream) == ("critical", "")


@pytest.mark.parametrize(("release", "is_for_good"), [("1.33.4", False), ("1.34.3", True), ("1.35.4", True)])
def test_a_stall_that_the_flush_passes_over_is_said_to_last(release, is_for_good):
    stalls = (each for each in DEFECTS if each.scenario.startswith("preemption.vanished-victims"))
    (stall,) = (each for each in stalls if each.affects(Version.parse(release)))

    assert note_on(stall, None, features()).lasts.startswith("indefinitely") == is_for_good


@pytest.mark.parametrize(("release", "fix"), [("1.34.7", "1.34.8"), ("1.34.8", None), ("1.35.4", "1.35.5")])
def test_a_backport_is_the_fix_of_its_own_minor(release, fix):
    (defect,) = (each for each in DEFECTS if each.scenario == "binding.namesake-is-not-blamed")

    assert defect.fix_after(Version.parse(release)) == (fix and Version.parse(fix))


def test_a_run_with_only_known_defects_is_good_news(tmp_path):
    notes = {each.summary: note_on(each, None, features()) for each in DEFECTS}.values()
    cases = [
        CaseResult(f"a.b{n}", outcome="known-defect", reason=each.summary, defect=each)
        for n, each in enumerate(notes)
    ]
    cases.append(CaseResult("a.c", outcome="skipped", skip=Skip(SkipKind.RELEASE)))
    report, screen = Report(scenarios=cases), io.StringIO()

    Terminal(Console(file=screen)).verdict(report, tmp_path, None)

    assert "Nothing new failed. Every skipped case is about another release." in screen.getvalue()
    assert screen.getvalue().count("a.b") == screen.getvalue().count("(critical)") == 5
    assert summary(report).count("kubernetes/pull/141307") == 1


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("effect: stal", "Did you mean stall?"),
        ("trigger: [volume, spred]", "Did you mean spread?"),
        ("gates: A=true", "is not a feature gate"),
        ("component: kubelet", "Choose from kube-apiserver"),
        ("cure: {A: maybe}", "needs a value"),
    ],
)
def test_bad_advice_is_refused(tmp_path, line, said):
    entry = f"{{scenario: a.b, affected: all, upstream: unreported, fails: Expected rain, {line}}}"
    (file := tmp_path / "mine.yaml").write_text(f"schema: 1\ndefects: [{entry}]")

    with pytest.raises(UsageError, match=f"mine.yaml:2: .*{said}"):
        read_defects(file)
