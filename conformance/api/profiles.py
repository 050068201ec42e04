"""Reads, subtracts and writes the pprof profiles that a Go program serves under /debug/pprof."""

import gzip
import re
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache
from types import SimpleNamespace
from typing import Any, Self

Stack = tuple[str, ...]
"""Function names, the innermost first."""

# The import paths of Go's own packages do not begin with a domain.
_NOT_STANDARD = re.compile(r"main\.|[\w-]+\.[\w.-]+/")
_MESSAGES: dict[str, dict[str, tuple[int, Any]]] = {
    "PprofType": {"type": (1, int), "unit": (2, int)},
    "PprofSample": {"location_id": (1, [int]), "value": (2, [int])},
    "PprofLine": {"function_id": (1, int)},
    "PprofLocation": {"id": (1, int), "line": (4, ["PprofLine"])},
    "PprofFunction": {"id": (1, int), "name": (2, int)},
    "Pprof": {
        "sample_type": (1, ["PprofType"]),
        "sample": (2, ["PprofSample"]),
        "location": (4, ["PprofLocation"]),
        "function": (5, ["PprofFunction"]),
        "string_table": (6, [str]),
    },
}


class ProfileKind(StrEnum):
    CPU = auto()
    ALLOCATIONS = auto()
    HEAP = auto()
    GOROUTINES = auto()

    @property
    def path(self) -> str:
        """The path that serves it. The heap is collected first, since its profile is as of the last GC."""
        return "/debug/pprof/" + {self.CPU: "profile", self.GOROUTINES: "goroutine"}.get(self, "heap?gc=1")


_TYPES = {
    ProfileKind.CPU: ("cpu", "nanoseconds"),
    ProfileKind.ALLOCATIONS: ("alloc_objects", "count"),
    ProfileKind.HEAP: ("inuse_space", "bytes"),
    ProfileKind.GOROUTINES: ("goroutine", "count"),
}


@dataclass(frozen=True)
class Profile:
    """Nanoseconds, allocations, live bytes or goroutines, by stack. Subtracting gives what was added."""

    kind: ProfileKind
    stacks: dict[Stack, int]

    @classmethod
    def read(cls, kind: ProfileKind, content: bytes) -> Self:
        message = _classes().Pprof.FromString(gzip.decompress(content))
        strings = list(message.string_table)
        column = [strings[each.type] for each in message.sample_type].index(_TYPES[kind][0])
        names = {each.id: strings[each.name] for each in message.function}
        # A location has several lines if functions were inlined there.
        frames = {each.id: [names[line.function_id] for line in each.line] for each in message.location}
        stacks: Counter[Stack] = Counter()
        for sample in message.sample:
            if value := sample.value[column]:
                stacks[tuple(name for id in sample.location_id for name in frames[id])] += value
        return cls(kind, dict(stacks))

    def __sub__(self, earlier: Self) -> Self:
        stacks = Counter(self.stacks)
        stacks.subtract(earlier.stacks)
        return type(self)(self.kind, {stack: value for stack, value in stacks.items() if value})

    def without(self, *prefixes: str) -> Self:
        """Leave out the stacks that have a function whose name begins with one of these."""
        names = {name for name in set().union(*self.stacks) if name.startswith(prefixes)}
        kept = {stack: value for stack, value in self.stacks.items() if names.isdisjoint(stack)}
        return type(self)(self.kind, kept)

    def by_function(self) -> dict[str, int]:
        """Return each function's own amount. What Go's runtime and library do counts for their caller."""
        amounts: Counter[str] = Counter()
        for stack, value in self.stacks.items():
            amounts[next(filter(_NOT_STANDARD.match, stack), stack[-1] if stack else "unknown")] += value
        return dict(amounts.most_common())

    def as_pprof(self) -> bytes:
        """Return the content of a file for `go tool pprof`."""
        names = list(dict.fromkeys(name for stack in self.stacks for name in stack))
        # A name's index in the table of strings is also the id of its function and of its location.
        ids = {name: id for id, name in enumerate(names, 1)}
        message = _classes().Pprof(
            string_table=["", *names, *_TYPES[self.kind]],
            sample_type=[{"type": len(names) + 1, "unit": len(names) + 2}],
            function=[{"id": id, "name": id} for id in ids.values()],
            location=[{"id": id, "line": [{"function_id": id}]} for id in ids.values()],
        )
        for stack, value in self.stacks.items():
            message.sample.add(location_id=map(ids.get, stack), value=[value])
        return gzip.compress(message.SerializeToString())


@cache
def _classes() -> SimpleNamespace:
    # Imported here because only a run that reads a profile should pay for protobuf.
    from conformance.base.protos import message_classes

    return message_classes("pprof.proto", _MESSAGES)
