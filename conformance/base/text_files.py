"""Reading the JSON that users hand back to the suite. Nothing else chooses an encoding."""

import io
import json
from pathlib import Path

import orjson

from conformance.base.errors import UsageError


def open_text(file: Path) -> io.TextIOWrapper:
    """Released versions opened files that an editor or PowerShell had saved again, so these must too."""
    stream = file.open("rb")
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), errors="replace")


def read_text(file: Path, most_mib: int, hint: str) -> str:
    try:
        with open_text(file) as stream:
            text = stream.read(most_mib * 2**20 + 1)
        if len(text) > most_mib * 2**20:
            raise UsageError(f"{file} is over {most_mib} MiB, more than any such file. {hint}")
        return text
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}. {hint}") from None


def read_json(file: Path, most_mib: int, hint: str) -> object:
    try:
        return orjson.loads(read_text(file, most_mib, hint))
    except orjson.JSONDecodeError as error:
        raise UsageError(f"{file}:{error.lineno}: This is not JSON: {error.msg}. {hint}") from None
