"""pytest's own report of a case, masked, and as text that xdist can send and a terminal can show."""

from collections.abc import Generator

import pytest

from conformance.base.text import printable_data
from conformance.plugin.collection import Collection
from conformance.plugin.guard import SESSION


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
                value = getattr(report, name)
                if session := item.stash.get(SESSION, None):
                    # A subtest's failure is an object with a traceback, which only its text can stand for.
                    value = session.redaction.data(str(value) if hasattr(value, "toterminal") else value)
                setattr(report, name, printable_data(value))
        return report
