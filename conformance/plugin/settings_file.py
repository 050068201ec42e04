"""conformance.toml, or [tool.conformance] in pyproject.toml: options that a team commits once."""

import os
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.base.errors import UsageError, did_you_mean, without_quotation
from conformance.base.options import Option, Values, path_of
from conformance.plugin.config import OPTIONS

SCHEMA = 1

_OWN, _PYPROJECT = "conformance.toml", "pyproject.toml"
_OF_ONE_RUN = ("out", "shard", "settings")
# What the command has beside the options that it shares with pytest.
_OF_THE_COMMAND = (Option("--strict", ""), Option("--workers", "", "N"))
_BY_KEY = {each.key: each for each in (*OPTIONS, *_OF_THE_COMMAND) if each.key not in _OF_ONE_RUN}
_ADDED_UP = ("component_flag", "invariants", "known_defects")
_SELECTION = ("profile", "only")


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    unused: Mapping[str, object]
    """The settings that the command has no option for, by their name in the file."""

    def __str__(self) -> str:
        if self.unused:
            return f"Settings: {self.path}. This command does not use its {', '.join(self.unused)}."
        return f"Settings: {self.path}"


@contextmanager
def with_settings(values: Values) -> Iterator[tuple[Values, SettingsFile | None]]:
    """Yield the command line's values with the file's for those that it lacks, and the file if it matters.

    An error in the block that speaks of one of the file's options says where that is from.
    """
    file, table = _find(values.get("settings"))
    given = {key for key, value in values.items() if value or value == "" or type(value) is int}
    given |= set(_SELECTION) if given & set(_SELECTION) else set()
    written = dict(sorted(_values(file, table).items()))
    taken = {key: value for key, value in written.items() if key in values}
    unused = {
        key.replace("_", "-"): value
        for key, value in written.items()
        if value and key not in {*values, *given}
    }
    added = {key: value for key, value in taken.items() if key not in given}
    added |= {key: [*taken[key], *values[key]] for key in _ADDED_UP if key in taken and key in given}
    # A command that reruns a case spells every option out, and must get no other from the file.
    unsettled = {"settings": os.devnull} if taken else {}
    try:
        yield {**values, **added, **unsettled}, SettingsFile(file, unused) if added or unused else None
    except UsageError as error:
        if flags := [_BY_KEY[key].flag for key in added if _BY_KEY[key].flag in str(error)]:
            raise UsageError(f"{error}\n{' and '.join(flags)} came from {file}.") from None
        raise


def _find(named: str | None) -> tuple[Path, dict[str, Any]]:
    """Only in the current folder: a file further up could name a cluster that the user has not."""
    if named and named.strip():
        file = path_of(named)
        content = _read(file)
        return file, _section(file, content) if "tool" in content or file.name == _PYPROJECT else content
    own, pyproject = Path(_OWN), Path(_PYPROJECT)
    shared = _section(pyproject, _read(pyproject)) if _has_section(pyproject) else {}
    if not os.path.lexists(own):
        return pyproject, shared
    if shared:
        raise UsageError(
            f"There are settings in both {own} and {pyproject}. Keep one, or name it in --settings."
        )
    return _find(_OWN)


def _has_section(pyproject: Path) -> bool:
    """Another project's file is not the suite's to judge."""
    return os.access(pyproject, os.R_OK) and pyproject.is_file() and b"conformance" in pyproject.read_bytes()


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"The settings in {file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).rpartition(" (")
        raise UsageError(
            f"{file} is not valid TOML: {without_quotation(problem)} ({place}. "
            'Write lines like kube-version = "1.34".'
        ) from None


def _section(file: Path, content: dict[str, Any]) -> dict[str, Any]:
    section = content["tool"].get("conformance", {}) if isinstance(content.get("tool"), dict) else {}
    if not isinstance(section, dict):
        raise UsageError(
            f"{file}: tool.conformance must be a table. Begin it with the line [tool.conformance]."
        )
    if file.name != _PYPROJECT and (strays := content.keys() - {"tool"}):
        raise UsageError(f"{file}: {min(strays)} stands outside [tool.conformance]. Move it there.")
    if file.name != _PYPROJECT and not section:
        raise UsageError(f"{file} has nothing in [tool.conformance]. Check that line's spelling.")
    return section


def _values(file: Path, table: dict[str, Any]) -> dict[str, Any]:
    if (schema := table.get("schema", SCHEMA)) != SCHEMA:
        raise UsageError(f"{file} has schema {schema!r}, and this release reads schema {SCHEMA}.")
    values: dict[str, object] = {}
    for written in table.keys() - {"schema"}:
        key = written.replace("-", "_")
        if key in _OF_ONE_RUN:
            raise UsageError(f"{file}: {written} differs from run to run. Give --{key} on the command line.")
        if key not in _BY_KEY:
            known = (each.flag.removeprefix("--") for each in _BY_KEY.values())
            raise UsageError(f"{file}: There is no setting {written}.{did_you_mean(written, known)}")
        if key in values:
            raise UsageError(f"{file}: {written} is there twice, with - and with _. Keep one.")
        values[key] = _value(file, _BY_KEY[key], table[written])
    return values


def _value(file: Path, option: Option, written: object) -> object:
    """As click would have read it."""
    place = f"{file}: {option.flag.removeprefix('--')}"
    if option.is_switch:
        if not isinstance(written, bool):
            raise UsageError(f"{place} must be true or false, with no quotes.")
        return written
    if option.key == "workers":
        if type(written) is not int or written < 0:
            raise UsageError(f"{place} must be a whole number, such as 4.")
        return written
    if option.key == "feature_gates" and isinstance(written, dict):
        written = [f"{gate}={on}" for gate, on in written.items()]
    if "CMD" in option.metavar and isinstance(written, list):
        written = shlex.join(map(str, written))
    texts = written if isinstance(written, list) and option.repeatable else [written]
    for each in texts:
        if isinstance(each, float) and "VERSION" in option.metavar:
            raise UsageError(f'{place} is a number. Quote it, as in "1.30": as a number that is 1.3.')
        if type(each) not in (str, int, float):
            raise UsageError(f"{place} must be text in quotes{', or a list of such' * option.repeatable}.")
    found = [_from_folder_of(file, option, str(each)) for each in texts]
    return found if option.repeatable else found[0]


def _from_folder_of(file: Path, option: Option, text: str) -> str:
    folder, is_relative = file.absolute().parent, text.startswith(("./", "../"))
    if "CMD" in option.metavar and is_relative:
        return f"{shlex.quote(str(folder))}/{text}"
    is_path = option.metavar in ("FILE", "DIR", "PATH") or (option.metavar == "VERSION|DIR" and "/" in text)
    return str(folder / text) if is_path and text.strip() and not text.startswith("~") else text
