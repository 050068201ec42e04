"""--shard: the same split of a selection on every machine."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from conformance.base.errors import UsageError
from conformance.base.gates import format_gates

if TYPE_CHECKING:
    from conformance.plugin.case import Case
    from conformance.plugin.settings import Settings


@dataclass(frozen=True)
class Shard:
    index: int
    """From 1."""
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
        if not match:
            raise UsageError(f"--shard {text} is not a shard. Write one like 2/4, for the second of four.")
        index, count = map(int, match.groups())
        if not 1 <= index <= count:
            raise UsageError(f"--shard {text} does not exist. Shards count from 1, as in 1/{count or 1}.")
        return cls(index, count)

    def takes(self, cases: Sequence["Case"]) -> list[bool]:
        """Cases are dealt out like cards, the slow ones first, so that each shard gets its share of them."""
        ordered = sorted(set(map(_place, cases)))
        if len(ordered) < self.count:
            raise UsageError(
                f"--shard {self.index}/{self.count} would leave a shard empty: the selection has only "
                f"{len(ordered)} case{'s' * (len(ordered) != 1)}. Use fewer shards."
            )
        own = set(ordered[self.index - 1 :: self.count])
        return [_place(case) in own for case in cases]


def fingerprint(cases: Sequence["Case"], settings: "Settings") -> str:
    """Lets `merge` see that shards belong together. Paths are left out, as they differ between machines."""
    options = [settings.provider, settings.storage, settings.source, settings.repeat, settings.rows]
    options += [format_gates(settings.gates), [file.read_bytes() for file in settings.defects_files]]
    return hashlib.sha256(repr([sorted({case.id for case in cases}), options]).encode()).hexdigest()[:16]


def _place(case: "Case") -> tuple[object, ...]:
    return not case.scenario.runs_alone, not case.scenario.slow, case.id, str(case.wanted)
