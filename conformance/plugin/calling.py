"""Checks that a scenario's function really ran to its end, so that it cannot pass by accident."""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import pytest

from conformance.base.errors import SetupError
from conformance.plugin.declaration import take_calls

_LAZY = (inspect.isgenerator, inspect.isasyncgen, inspect.isawaitable, callable)


@contextmanager
def checked_call(item: pytest.Function) -> Iterator[None]:
    """Check that pytest calls the scenario within the block, and check what the scenario returns."""
    function: Callable[..., object] = item.obj
    results: list[object] = []

    @functools.wraps(function)
    def call(**fixtures: object) -> None:
        results.append(function(**fixtures))

    item.obj = call
    try:
        yield
    finally:
        item.obj = function
    if not results:
        raise SetupError("The scenario did not run to its end: a conftest.py or a plugin intercepted it.")
    _check_result(results[0])
    if late := [each for each in take_calls() if each.place.startswith(f"{item.path}:")]:
        raise SetupError(
            f"{late[0].id} would never run, since it is declared inside a scenario. Move it to the top level."
            f"\n  at {late[0].place}"
        )


def _check_result(result: object) -> None:
    if any(is_lazy(result) for is_lazy in _LAZY):
        if inspect.iscoroutine(result):
            result.close()
        raise SetupError(
            f"The scenario has returned a {type(result).__name__}, which nothing runs. "
            "Make it a plain function, with no async and no yield."
        )
    if result is not None and not _is_from_a_wait(result):
        raise SetupError(
            f"The scenario has returned {result!r:.80}, which nothing checks. Use assert or world.expect."
        )


def _is_from_a_wait(result: object) -> bool:
    """Return whether a wait made this value, as in `return pod.wait_bound()`, and so has checked it."""
    if type(result) in (list, tuple) and isinstance(result, Sequence):
        return all(map(_is_from_a_wait, result))
    is_object = isinstance(result, dict) and "metadata" in result
    return is_object or type(result).__module__.startswith("conformance.")
