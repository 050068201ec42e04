"""Runs steps side by side, so that those which mostly wait overlap those which compute."""

import queue
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import fields, replace
from typing import Any

import psutil

from conformance.runner.commands import Commands
from conformance.verdict.evidence import Evidence

Run = Callable[[Commands, Evidence], Iterator[Evidence]]

# Each lane runs up to eight control planes.
_BYTES_PER_LANE = 6 * 2**30


def side_by_side(
    lanes: Sequence[Sequence[Run]], commands: Commands, evidence: Evidence
) -> Iterator[Evidence]:
    """Run each lane's steps in turn, and yield the evidence so far. No two lanes may set the same field."""
    news: queue.SimpleQueue[dict[str, Any] | Future[None]] = queue.SimpleQueue()

    def run_lane(steps: Sequence[Run], own: Evidence) -> None:
        for step in steps:
            for so_far in step(commands, own):
                names = (each.name for each in fields(own))
                news.put(
                    {
                        key: getattr(so_far, key)
                        for key in names
                        if getattr(so_far, key) is not getattr(own, key)
                    }
                )
                own = so_far

    with ThreadPoolExecutor(max(psutil.virtual_memory().total // _BYTES_PER_LANE, 1), "lane") as threads:
        running = {threads.submit(run_lane, steps, evidence) for steps in lanes}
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
