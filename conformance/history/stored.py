"""Checks a history file that a user names, which may have been damaged or edited."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import orjson

from conformance.base.errors import UsageError, did_you_mean
from conformance.base.text_files import open_text
from conformance.history import format as entries
from conformance.history.format import Entry
from conformance.history.invariants import Violation, check
from conformance.history.invariants.base import Invariant

HISTORY = "history.jsonl"

_MOST_GIB = 4
_LONGEST_LINE = 16 * 2**20
_HINT = f"Name the {HISTORY} in a case's results folder."


def check_file(place: Path, own: Sequence[type[Invariant]] = ()) -> tuple["HistoryReader", list[Violation]]:
    """Run the invariants over a history. `place` is a history.jsonl, or the folder that contains it."""
    file = place / HISTORY if os.path.isdir(place) else place  # noqa: PTH112 - never raises
    if not os.path.lexists(file):
        near = did_you_mean(str(file), map(str, file.parent.glob(f"*/{HISTORY}")))
        raise UsageError(f"There is no {file}. {_HINT} Only a case that did not pass has one.{near}")
    reader = HistoryReader(file)
    try:
        findings = check(reader, own)
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}. {_HINT}") from None
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        where = f"{file}:{reader.line}: This entry" if reader.line else f"{file}: An entry"
        raise UsageError(f"{where} is damaged: {cause}. Use the file as the run wrote it.") from None
    if not reader.count:
        raise UsageError(f"{file} is empty. {_HINT}")
    return reader, findings


class HistoryReader:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.line = 0
        """The line number of the entry that is being judged, or 0 after the last entry."""
        self.count = 0
        self.scenario = ""
        self.is_whole = False

    def __iter__(self) -> Iterator[Entry]:
        if self._file.stat().st_size > _MOST_GIB * 2**30:
            raise UsageError(f"{self._file} is over {_MOST_GIB} GiB, more than any history. {_HINT}")
        with open_text(self._file) as stream:
            while text := stream.readline(_LONGEST_LINE + 1):
                self.line += 1
                if text.strip():
                    yield self._entry(text)
        self.line = 0

    def _entry(self, text: str) -> Entry:
        place = f"{self._file}:{self.line}"
        if len(text) > _LONGEST_LINE:
            raise UsageError(f"{place}: This line is over {_LONGEST_LINE // 2**20} MiB. {_HINT}")
        try:
            entry: Entry = orjson.loads(text)
        except orjson.JSONDecodeError as error:
            raise UsageError(
                f"{place}: This is not JSON in UTF-8, with one object a line: {error.msg}. {_HINT}"
            ) from None
        if not self.count:
            if not isinstance(entry, dict) or entry.get("type") != entries.HEADER:
                raise UsageError(
                    f"{place}: A history begins with a header, but this line is not one. {_HINT}"
                )
            if entry["schema"] != entries.SCHEMA:
                raise UsageError(
                    f"{self._file} has schema {entry['schema']!r}, and this release reads schema "
                    f"{entries.SCHEMA}. Use the release of the suite that wrote it, or a later one."
                )
            self.scenario = str(entry["scenario"])
        elif entry["type"] == entries.HEADER:
            raise UsageError(f"{place}: A second history begins here. Check one at a time.")
        elif entry["type"] not in entries.TYPES:
            raise UsageError(
                f"{place}: There is no entry of type {entry['type']!r}. Use the file as the run wrote it, "
                "with that release of the suite or a later one."
            )
        self.count += 1
        self.is_whole = entry["type"] == entries.END
        return entry
