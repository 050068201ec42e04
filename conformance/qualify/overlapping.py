"""Runs steps side by side, so that those which mostly wait overlap those which compute."""

import queue
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import psutil

from conformance.runner.commands import Commands
from conformance.verdict.evidence import Evidence

Run = Callable[[Commands, Evidence], Iterator[Evidence]]

# Each step runs up to eight control planes.
_BYTES_PER_STEP = 6 * 2**30


def side_by_side(steps: Sequence[Run], commands: Commands, evidence: Evidence) -> Iterator[Evidence]:
    """Run the steps, and yield the evidence so far. No two of them may set the same field."""
    if len(steps) == 1:
        # Only this thread is told of an interrupt, on which a step that has no child process must end.
        yield from steps[0](commands, evidence)
        return
    news: queue.SimpleQueue[dict[str, Any] | Future[None]] = queue.SimpleQueue()

    def run(step: Run, given: Evidence) -> None:
        for so_far in step(commands, given):
            news.put({key: value for key, value in vars(so_far).items() if value is not getattr(given, key)})

    with ThreadPoolExecutor(max(psutil.virtual_memory().total // _BYTES_PER_STEP, 1), "step") as threads:
        running = {threads.submit(run, step, evidence) for step in steps}
        for future in running:
            future.add_done_callback(news.put)
        try:
            while running:
                if isinstance(item := news.get(), Future):
                    running.remove(item)
                    item.result()
                else:
                    yield (evidence := replace(evidence, **item))
        except BaseException:
            commands.cut_short()
            raise
