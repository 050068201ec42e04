"""Orders the faults that --disturb injects, and keeps points.json, which counts how often each was tried."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from conformance.base.errors import UsageError
from conformance.base.text_files import read_json
from conformance.output.folder import plain_write_errors, write_files
from conformance.relay.points import Point
from conformance.results.model import CaseResult

SCHEMA = 1

_FILE = "points.json"
_MOST_MIB = 64
_SLOW_S = 15


class Candidate(NamedTuple):
    case: CaseResult
    """The result of the case without a fault."""
    point: Point

    @property
    def id(self) -> str:
        return f"{self.case.id}@{self.point}"


def in_order(candidates: Iterable[Candidate], tried: Counter[str]) -> list[Candidate]:
    """Put the least tried faults first. Among those, try one of each kind before a second of any kind."""
    seen: Counter[tuple[str, ...]] = Counter()
    ranks = {}
    shuffled = sorted(candidates, key=lambda each: hashlib.sha256(ascii(each.id).encode()).digest())
    for each in sorted(shuffled, key=lambda each: (-tried[each.id], each.case.duration_s > _SLOW_S)):
        fault, site = each.point
        seen[sort := (each.case.id.partition(".")[0], fault, site.actor, site.verb, site.resource)] += 1
        ranks[each.id] = tried[each.id], each.case.duration_s > _SLOW_S, seen[sort]
    return sorted(shuffled, key=lambda each: ranks[each.id])


def read_tried(folder: Path) -> dict[str, Counter[str]]:
    """Return how often the earlier runs in this --out folder have tried each fault, by release."""
    file, hint = folder / _FILE, "Remove it, or give another --out."
    if not file.exists():
        return {}
    content = read_json(file, _MOST_MIB, hint)
    if not isinstance(content, dict) or content.get("schema") != SCHEMA:
        raise UsageError(f"{file} is not a list of tried points of schema {SCHEMA}. {hint}")
    try:
        return TypeAdapter(dict[str, Counter[str]]).validate_python(content.get("tried"))
    except ValidationError:
        raise UsageError(f"{file} is damaged. {hint}") from None


def write_tried(folder: Path, tried: dict[str, Counter[str]]) -> None:
    """Write points.json.

    `run --disturb` keeps this file in its --out folder, and first tries the points that earlier runs have
    tried least. So a CI job that keeps the file goes on where it stopped.

    - `schema`: 1.
    - `tried`: For each release, how often each point was tried, by the id `CASE@POINT`.
    """
    with plain_write_errors(folder):
        write_files(folder, {_FILE: json.dumps({"schema": SCHEMA, "tried": tried}, indent=1) + "\n"})
