from collections import Counter

import pytest

from conformance.base.errors import UsageError
from conformance.base.ids import split_point
from conformance.disturb.order import Candidate, in_order, read_tried, write_tried
from conformance.plugin.config import RunConfig
from conformance.relay.api import ApiRequest
from conformance.relay.points import FaultName, Point, Site, stable_name, write_of
from conformance.results.model import CaseResult

BINDING = Site("kube-scheduler", "create", "pods/binding", "pod-1")
MANAGER = "kube-controller-manager/v1.34.3 (linux/amd64) kubernetes/abc"


@pytest.mark.parametrize(
    ("method", "path", "agent", "write"),
    [
        ("GET", "/api/v1/nodes/n", MANAGER, None),
        (
            "PATCH",
            "/api/v1/nodes/n/status",
            f"{MANAGER}/system:serviceaccount:kube-system:attachdetach-controller",
            (Site("attachdetach-controller", "patch", "nodes/status", "n"), ""),
        ),
        (
            "POST",
            "/apis/apps/v1/namespaces/w/replicasets",
            MANAGER,
            (Site("kube-controller-manager", "create", "replicasets", "web-"), "w"),
        ),
        (
            "DELETE",
            "/api/v1/namespaces/w",
            MANAGER,
            (Site("kube-controller-manager", "delete", "namespaces", "w"), ""),
        ),
    ],
)
def test_a_request_names_its_site(method, path, agent, write):
    request = ApiRequest(method, path, "", {"metadata": {"generateName": "web-"}}, agent)

    assert write_of("kube-controller-manager", request) == write


@pytest.mark.parametrize(
    ("name", "stable"),
    [
        ("volume-1-w0a1b2c", "volume-1"),
        ("pvc-0b0c6a3e-51f2-4d0e-9a57-3c1f0e6b7a88", "pvc"),
        ("csi-" + "0a" * 32, "csi"),
        ("web-7d9f8b6c5-x2x9z", "web"),
        ("data-web-0", "data-web-0"),
    ],
)
def test_names_lose_their_random_parts(name, stable):
    assert stable_name(name, "w0a1b2c") == stable


def test_an_id_gives_its_point_back():
    point = Point(FaultName.ANSWER_LOST, BINDING)
    case, text = split_point(f"a.b[image=x@y]@{point}")

    assert (case, Point.parse(text)) == ("a.b[image=x@y]", point)
    assert split_point("a.b[image=x@y]") == ("a.b[image=x@y]", "")


def test_only_an_update_can_meet_a_conflict():
    assert set(BINDING._replace(verb="update").faults) - set(BINDING.faults) == {FaultName.CONFLICT}


def test_untried_points_come_first_and_one_of_each_sort():
    candidates = [
        Candidate(CaseResult(f"{area}.case-{number}"), Point(fault, BINDING))
        for area in ("a", "b")
        for number in range(3)
        for fault in BINDING.faults
    ]
    first = in_order(candidates, Counter())[:10]
    later = in_order(candidates, Counter(each.id for each in first))

    assert len({(each.case.id[0], each.point.fault) for each in first}) == 10
    assert {each.id for each in later[-10:]} == {each.id for each in first}


def test_tried_points_are_kept(tmp_path):
    write_tried(tmp_path, tried := {"1.34.3": Counter({"a.b@c": 2})})

    assert read_tried(tmp_path) == tried


@pytest.mark.parametrize("content", ["", "[]", '{"schema": 2}', '{"schema": 1, "tried": {"1.34.3": [1]}}'])
def test_a_bad_file_of_points_is_refused(tmp_path, content):
    (tmp_path / "points.json").write_text(content)

    with pytest.raises(UsageError, match="Remove it"):
        read_tried(tmp_path)


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"only": ["a.b@killed"]}, "is not a point"),
        ({"disturb": True, "repeat": "2"}, "does not go with --repeat"),
        ({"disturb_seconds": "60", "kube_version": ["1.33,1.34"]}, "a second --kube-version"),
        ({"disturb": True, "provider": "kind"}, "is for --provider local"),
        ({"disturb_seconds": "0"}, "is not a number from 1"),
        ({"race": True}, "Add --source go"),
        ({"race": True, "source": "go", "bin_dir": "."}, "builds nothing in --bin-dir"),
    ],
)
def test_bad_options(given, says):
    with pytest.raises(UsageError, match=says):
        RunConfig.from_options(given)
