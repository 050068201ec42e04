"""Reads the files that users name. Each `hint` is a sentence that says which file to name instead."""

import io
import json
from pathlib import Path

from conformance.base.errors import UsageError, did_you_mean


def read_bytes(file: Path, most_mib: int, hint: str) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(most_mib * 2**20 + 1)
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            hint += did_you_mean(str(file), map(str, file.parent.glob(f"*.{file.suffix[1:]}")))
        raise UsageError(f"{file} cannot be read: {error.strerror}. {hint}") from None
    if len(content) > most_mib * 2**20:
        raise UsageError(f"{file} is over {most_mib} MiB, which is too large for such a file. {hint}")
    return content


def read_json(file: Path, most_mib: int, hint: str) -> object:
    try:
        return json.loads(read_bytes(file, most_mib, hint))
    except json.JSONDecodeError as error:
        raise UsageError(f"{file}:{error.lineno}: This is not JSON: {error.msg}. {hint}") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{file} is not JSON in UTF-8 or UTF-16, or is nested too deeply. {hint}") from None


def read_text(file: Path, most_mib: int, hint: str) -> str:
    content = read_bytes(file, most_mib, hint)
    return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), errors="replace").read()


def open_text(file: Path) -> io.TextIOWrapper:
    """Open a file that is too large to parse whole, in the encoding that the JSON parser would choose."""
    stream = file.open("rb")
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), errors="replace")
