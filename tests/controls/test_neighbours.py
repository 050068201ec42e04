"""A case that no release passes might ask the impossible. A neighbour that passes shows that it does not."""

import ast
import json
import re

import pytest

from conformance.base.data import KNOWN_DEFECTS, cluster_data
from conformance.base.versions import Version
from conformance.results.defects_file import read_defects
from tests.controls.neighbours import ENDS_IN_OTHER_WORDS, NEIGHBOURS
from tests.support.runs import CONFORMANCE, NEWEST, ROOT, execute

DEFECTS = read_defects(KNOWN_DEFECTS)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    listed = json.loads(execute([CONFORMANCE, "list", "--json"], tmp_path_factory.mktemp("list")).output)
    return {case["id"]: case for case in listed}


def releases_of(case):
    """A first and a late patch of each minor that the case runs on."""
    versions = cluster_data("versions")
    first, last = (
        Version.parse(case[own] or versions[outer]).minor
        for own, outer in (("since", "oldest"), ("until", "newest"))
    )
    return [Version.parse(f"1.{minor}.{patch}") for minor in range(first, last + 1) for patch in (0, 99)]


def fails_on(id, release):
    def is_named(defect):
        pattern = re.escape(defect.scenario).replace(r"\*", ".*")
        return re.fullmatch(pattern, id) or re.fullmatch(pattern, id.partition("[")[0])

    return any(is_named(each) and each.affects(release) and not each.intermittent for each in DEFECTS)


def last_expectation(id):
    """The name of the last wait or expectation in the scenario's function."""
    for file in (ROOT / "scenarios").glob("*/test_*.py"):
        for function in ast.parse(file.read_text()).body:
            declaration = "".join(map(ast.unparse, getattr(function, "decorator_list", ())))
            if declaration.startswith(f"scenario({id.partition('[')[0]!r}"):
                return re.findall(r"\b((?:wait|expect)\w*)\(", ast.unparse(function))[-1]
    raise LookupError(id)


def test_every_case_that_no_release_passes_has_a_neighbour(cases):
    hopeless = {id for id, case in cases.items() if all(fails_on(id, each) for each in releases_of(case))}

    assert hopeless == NEIGHBOURS.keys()


@pytest.mark.parametrize("id", NEIGHBOURS)
def test_neighbour_has_to_pass_on_the_newest_release(cases, id):
    """`make matrix` runs the core profile on that release, so it sees the neighbour pass."""
    neighbour = cases[NEIGHBOURS[id]]

    assert (neighbour["profile"], neighbour["until"]) == (cases[id]["profile"], None)
    assert not fails_on(neighbour["id"], Version.parse(NEWEST))


@pytest.mark.parametrize("id", sorted(NEIGHBOURS.keys() - ENDS_IN_OTHER_WORDS))
def test_neighbour_ends_with_the_same_expectation(id):
    assert last_expectation(NEIGHBOURS[id]) == last_expectation(id)
