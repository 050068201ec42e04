"""The pages of a rehearsal and of a qualification, in a browser."""

from dataclasses import replace

import pytest

from conformance.qualify.folder import Stored, write_qualification
from conformance.rehearse.folder import write_rehearsal
from conformance.results.rehearsal import NodeDrain
from conformance.workloads.matching import Workloads
from tests.support.evidence import CLEAN, harmed, rehearsed

PHONE = {"width": 360, "height": 740}


@pytest.mark.parametrize("nodes", [6, 500])
def test_a_rehearsal_fits_a_phone_and_shows_its_blocked_node(nodes, open_page, tmp_path):
    drains = [NodeDrain(f"node-{each}", "a", each, each + 1, 5, 0, each == 2) for each in range(nodes)]
    findings = [harmed(workload=f"ns/Deployment/{'long' * 15}{each}") for each in range(12)]
    write_rehearsal(tmp_path, rehearsed(*findings, drains=drains))

    page = open_page(tmp_path / "rehearsal.html", viewport=PHONE)

    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.locator("#drains .blocked").bounding_box()["width"] >= 3
    assert not page.is_visible("#finding-11")
    page.locator("#workloads a").last.click()
    assert page.is_visible("#finding-11")


def test_a_qualification_fits_a_phone_and_unfolds_a_blocker(open_page, tmp_path):
    rehearsal = rehearsed(*(harmed(workload=f"ns/Deployment/{'long' * 15}{each}") for each in range(40)))
    write_rehearsal(tmp_path / "rehearsal", rehearsal)
    write_qualification(tmp_path, Stored(replace(CLEAN, rehearsal=rehearsal), Workloads(), {}))

    page = open_page(tmp_path / "qualification.html", viewport=PHONE)

    assert len(page.inner_text("body").split()) < 200
    page.click("header li a")
    assert page.is_visible("#blockers-0")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.click("text=The rehearsal from old to new")
    assert page.inner_text("h1") == "40 blocking findings"
