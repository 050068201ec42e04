from pathlib import Path

import pytest

from conformance.base.components import API_SERVER, SCHEDULER
from conformance.base.errors import SetupError, UsageError
from conformance.base.gates import gates_of, parse_gates
from conformance.base.versions import Version
from conformance.binaries.programs import Program
from conformance.providers.cluster import ComponentFacts, Launch
from conformance.providers.launching import verify

METRICS = """\
kubernetes_build_info{compiler="gc",git_version="v1.34.3",go_version="go1.24"} 1
kubernetes_feature_enabled{name="On",stage="BETA"} 1
kubernetes_feature_enabled{name="Off",stage="ALPHA"} 0
"""


def test_forgives_spaces_capitals_and_stray_commas():
    assert parse_gates([" A = True, B=FALSE,", "", "A=true"]) == {"A": True, "B": False}


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("A", "A=true or A=false"),
        ("A=yes", "A=true or A=false"),
        ("A=true,A=false", "both true and false"),
        ("scheduler:A=true", "Did you mean kube-scheduler?"),
        ("=true", "not a feature gate"),
    ],
)
def test_bad_lists_name_the_fix(text, says):
    with pytest.raises(UsageError, match=says):
        parse_gates([text])


def test_a_gate_for_one_component_beats_one_for_all():
    gates = parse_gates(["kube-scheduler:A=false,A=true"])

    assert gates_of(SCHEDULER, gates) == {"A": False}
    assert gates_of(API_SERVER, gates) == {"A": True}


def test_reads_version_and_gates_from_metrics():
    facts = ComponentFacts.from_metrics(SCHEDULER, METRICS)

    assert (facts.version, facts.gates) == ("1.34.3", {"On": True, "Off": False})


@pytest.mark.parametrize(
    ("version", "gates", "says"),
    [
        ("1.34.0", {}, "was to be 1.34.0, but the running one reports 1.34.3"),
        ("1.34.3", {"Off": True}, "Off=true, but the running one reports false"),
        ("1.34.3", {"Other": False}, "reports no such gate"),
    ],
)
def test_refuses_a_component_that_differs_from_what_was_asked(version, gates, says):
    program = Program(SCHEDULER, Path(SCHEDULER), Version.parse(version), {})

    with pytest.raises(SetupError, match=says):
        verify(SCHEDULER, ComponentFacts.from_metrics(SCHEDULER, METRICS), program, Launch(gates=gates))
