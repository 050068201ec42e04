from decimal import Decimal

import pytest

from conformance.api.objects import pod_requests
from conformance.api.selectors import matches_node


def container(cpu, **fields):
    return {"resources": {"requests": {"cpu": cpu}}, **fields}


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        ({"containers": [container("1"), container("500m")]}, "1.5"),
        ({"containers": [container("1")], "initContainers": [container("3")]}, "3"),
        ({"containers": [container("1")], "initContainers": [container("1", restartPolicy="Always")]}, "2"),
        ({"containers": [container("1")], "overhead": {"cpu": "250m"}}, "1.25"),
        ({"containers": [container("1")], **container("2")}, "2"),
    ],
)
def test_requests(spec, cpu):
    assert pod_requests({"spec": spec}) == {"cpu": Decimal(cpu), "pods": 1}


@pytest.mark.parametrize(
    ("key", "operator", "values", "matches"),
    [
        ("size", "In", ["4"], True),
        ("size", "NotIn", ["4"], False),
        ("other", "NotIn", ["4"], True),
        ("other", "Exists", [], False),
        ("other", "DoesNotExist", [], True),
        ("size", "Gt", ["3"], True),
        ("size", "Lt", ["3"], False),
    ],
)
def test_operators(key, operator, values, matches):
    term = {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}

    assert matches_node({"nodeSelectorTerms": [term]}, "n", {"size": "4"}) == matches


def test_one_term_is_enough_and_an_empty_one_matches_nothing():
    by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}

    assert matches_node({"nodeSelectorTerms": [{}, by_name]}, "n", {})
    assert not matches_node({"nodeSelectorTerms": [{}]}, "n", {})
