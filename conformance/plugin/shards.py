"""Splits a selection for --shard, in the same way on every machine."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from conformance.base.errors import UsageError
from conformance.base.text import count_of


@dataclass(frozen=True)
class Shard:
    index: int
    """The first shard is 1."""
    count: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
        if not match:
            raise ValueError("is not a shard. Write one like 2/4, for the second of four.")
        index, count = map(int, match.groups())
        if not 1 <= index <= count:
            raise ValueError(f"does not exist. Shards count from 1, as in 1/{count or 1}.")
        return cls(index, count)

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def takes(self, sort_keys: Sequence[tuple[object, ...]]) -> list[bool]:
        """Return whether each case is in this shard. Cases are sorted by key and dealt out in turn."""
        ordered = sorted(set(sort_keys))
        if len(ordered) < self.count:
            raise UsageError(
                f"--shard {self} would leave a shard empty: the selection has only "
                f"{count_of(len(ordered))}. Use fewer shards."
            )
        own = set(ordered[self.index - 1 :: self.count])
        return [key in own for key in sort_keys]
