"""Writes junit.xml, with a suite for each Kubernetes version and scenario ids as test names."""

from xml.etree import ElementTree

from conformance.base.text import printable
from conformance.render.reasons import explanation
from conformance.results.model import CaseResult, Outcome, Report

_TAGS: dict[str, str] = {
    Outcome.FAILED: "failure",
    Outcome.FLAKY: "failure",
    Outcome.ERROR: "error",
    Outcome.SKIPPED: "skipped",
    Outcome.KNOWN_DEFECT: "skipped",
}


def junit_xml(report: Report) -> bytes:
    root = ElementTree.Element("testsuites", _totals("conformance", report.scenarios))
    versions = report.versions
    for version in versions:
        cases = [case for case in report.scenarios if case.version == version]
        name = f"Kubernetes {report.release_name if len(versions) == 1 else version}"
        suite = ElementTree.SubElement(root, "testsuite", _totals(name, cases))
        if report.written:
            suite.set("timestamp", report.written)
        for case in cases:
            area = case.id.partition(".")[0]
            # Most CI systems identify a test by classname and name, so the classname has the release.
            classname = area if len(versions) == 1 else f"{version}.{area}"
            test = ElementTree.SubElement(
                suite, "testcase", classname=classname, name=case.id, time=f"{case.duration_s:.3f}"
            )
            if tag := _TAGS.get(case.outcome):
                ElementTree.SubElement(test, tag, message=case.headline).text = explanation(case)
    for element in root.iter():
        element.attrib = {name: printable(value) for name, value in element.attrib.items()}
        element.text = element.text and printable(element.text)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _totals(name: str, cases: list[CaseResult]) -> dict[str, str]:
    tags = [_TAGS.get(case.outcome) for case in cases]
    return {
        "name": name,
        "tests": str(len(cases)),
        "failures": str(tags.count("failure")),
        "errors": str(tags.count("error")),
        "skipped": str(tags.count("skipped")),
        "time": f"{sum(case.duration_s for case in cases):.3f}",
    }
