"""Adds each case to Allure's results. Redacted values are masked, and unprintable text is escaped."""

import re
from collections.abc import Callable
from typing import Any

import allure
import allure_commons
import pytest
from allure_commons.logger import AllureFileLogger

from conformance.base.text import is_link, printable, printable_data
from conformance.plugin.collection import Collection
from conformance.plugin.guard import SESSION
from conformance.render.markdown import escaped

# A link with no scheme, such as an issue's number, is harmless.
_OTHER_SCHEME = re.compile(r"(?!https?:|mailto:)[^/]*:", re.IGNORECASE)
# Fields that are not listed here hold Allure's own keywords, such as the status "failed".
_MASKED_FIELDS = (
    "steps",
    "befores",
    "afters",
    "parameters",
    "statusDetails",
    "name",
    "value",
    "message",
    "trace",
)


class AllureResults:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._item: pytest.Item | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        self._item = item

    def _masked(self, text: str) -> str:
        session = self._item.stash.get(SESSION, None) if self._item else None
        return session.redaction.text(text) if session else text

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for plugin in allure_commons.plugin_manager.get_plugins() if self._collection.plans else ():
            if isinstance(plugin, AllureFileLogger):
                session.config.add_cleanup(_TextOnlyLogger(plugin, self._masked).step_aside)

    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        """Label the case. Teardown is the only phase that every case reaches."""
        if not (plan := self._collection.plans.get(item.nodeid)):
            return
        case = plan.case
        allure.dynamic.title(case.id)
        allure.dynamic.parent_suite(case.scenario.profile)
        allure.dynamic.suite(case.id.partition(".")[0])
        allure.dynamic.sub_suite(f"Kubernetes {plan.result.version}")
        allure.dynamic.parameter("kube_version", plan.result.version)
        for gate, on in {**case.gates, **case.side}.items():
            allure.dynamic.parameter(gate, on)
        # Allure reads a description as Markdown.
        allure.dynamic.description(escaped(case.scenario.meaning))
        for link in filter(is_link, plan.result.upstream):
            allure.dynamic.link(link)
        # Allure later hashes the parameters as UTF-8, which fails on a lone surrogate.
        if hasattr(item, "callspec"):
            texts = {name: each for name, each in item.callspec.params.items() if isinstance(each, str)}
            item.callspec.params.update(printable_data(texts))
        if listener := item.config.pluginmanager.get_plugin("allure_listener"):
            _cleaned(listener.allure_logger.get_test(None).parameters, self._masked)


class _TextOnlyLogger:
    """Wraps Allure's file logger, which would crash the whole run on a lone UTF-16 surrogate."""

    def __init__(self, logger: AllureFileLogger, mask: Callable[[str], str]) -> None:
        self._logger, self._mask = logger, mask
        allure_commons.plugin_manager.unregister(logger)
        allure_commons.plugin_manager.register(self)

    def step_aside(self) -> None:
        """Register Allure's own file logger again, since Allure's cleanup expects to unregister it."""
        allure_commons.plugin_manager.unregister(self)
        allure_commons.plugin_manager.register(self._logger)

    @allure_commons.hookimpl
    def report_result(self, result: Any) -> None:
        result.links = [link for link in result.links if not _OTHER_SCHEME.match(str(link.url))]
        self._logger.report_result(_cleaned(result, self._mask))

    @allure_commons.hookimpl
    def report_container(self, container: object) -> None:
        self._logger.report_container(_cleaned(container, self._mask))

    @allure_commons.hookimpl
    def report_globals(self, globals_item: object) -> None:
        self._logger.report_globals(_cleaned(globals_item, self._mask))

    @allure_commons.hookimpl
    def report_attached_file(self, source: object, file_name: str) -> None:
        self._logger.report_attached_file(source, file_name)

    @allure_commons.hookimpl
    def report_attached_data(self, body: str | bytes, file_name: str) -> None:
        content = self._mask(body).encode(errors="backslashreplace") if isinstance(body, str) else body
        self._logger.report_attached_data(content, file_name)


def _cleaned(value: Any, mask: Callable[[str], str]) -> Any:
    """Mask and escape every string in the value. Allure's own objects are changed in place."""
    if isinstance(value, list):
        return [_cleaned(each, mask) for each in value]
    for field in getattr(value, "__attrs_attrs__", ()):
        own_mask = mask if field.name in _MASKED_FIELDS else str
        setattr(value, field.name, _cleaned(getattr(value, field.name), own_mask))
    return printable(mask(value)) if isinstance(value, str) else value
