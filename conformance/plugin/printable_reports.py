"""pytest's own report of a case, as text that xdist can send and a terminal can show."""

from collections.abc import Generator

import pytest

from conformance.plugin.collection import Collection
from conformance.report.text import printable_data


class PrintableReports:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if item.nodeid in self._collection.plans:
            for name in vars(report).keys() & {"longrepr", "sections", "user_properties", "wasxfail"}:
                setattr(report, name, printable_data(getattr(report, name)))
        return report
