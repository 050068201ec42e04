"""Reads the settings file.

conformance.toml, or `[tool.conformance]` in pyproject.toml, gives defaults to `run`, `qualify`, `bisect`,
`explore`, `doctor`, `check` and plain pytest. Only the current folder's file is read. `--settings FILE` names
another, and `--settings /dev/null` reads none.

```toml
kube-version = ["1.33", "1.34"]
cluster-config = "cluster/kubeadm.yaml"
component-flag = ["kube-controller-manager:--pvclaimbinder-sync-period=5s"]
feature-gates = { SchedulerAsyncPreemption = true }
known-defects = ["conformance/known-defects.yaml"]
invariants = ["conformance/invariants.py"]
workers = 4
```

A key is the name of an option of `run`, and `workers` is `-n`. `schema` may be left out, and is 1. Relative
paths start at the file's folder. An option on the command line replaces its key, and any of --only, --plugin
and --profile replaces all three. But --component-flag, --invariants and --known-defects add to the file's
values.

`explore`, `qualify` and `bisect` name the keys that they have no option for. `qualify` and `bisect` refuse
the keys that would change what they test: `fail-on`, `strict`, `flip-gate`, `disturb`, `disturb-seconds`,
`race`, a `profile` other than `core`, and a `provider` other than `local`. `qualify` also takes `kind`.
"""

import os
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PlainValidator, StrictBool, create_model

from conformance.base.errors import UsageError, without_quotation
from conformance.base.file_models import SCHEMA, FileModel
from conformance.base.options import Option, Values, path_of
from conformance.plugin.config import OPTIONS

_OWN, _PYPROJECT = "conformance.toml", "pyproject.toml"
_OF_ONE_RUN = ("out", "shard", "settings")
# The options that the `conformance` command has and the pytest plugin lacks.
_OF_THE_COMMAND = (Option("--strict", ""), Option("--workers", "", "N"))
_BY_KEY = {each.key: each for each in (*OPTIONS, *_OF_THE_COMMAND) if each.key not in _OF_ONE_RUN}
_ADDED_UP = ("component_flag", "invariants", "known_defects")
_SELECTION = ("profile", "only", "plugin")


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    unused: Mapping[str, object]
    """The settings that the current subcommand has no option for, by their name in the file."""

    def __str__(self) -> str:
        if self.unused:
            return f"Settings: {self.path}. This command does not use these: {', '.join(self.unused)}."
        return f"Settings: {self.path}"


@contextmanager
def with_settings(values: Values) -> Iterator[tuple[Values, SettingsFile | None]]:
    """Yield the command line's values merged with the settings file, and that file (None if it adds nothing).

    If the block raises a UsageError, that error also says which settings came from the file.
    """
    file, table = _find(values.get("settings"))
    given = {key for key, value in values.items() if value or value == "" or type(value) is int}
    if given & set(_SELECTION):
        given |= set(_SELECTION)
    written = _values(file, table) if table else {}
    taken = {key: value for key, value in written.items() if key in values}
    left = [key for key, value in written.items() if value and key not in {*values, *given}]
    unused = {key.replace("_", "-"): written[key] for key in left}
    added = {key: value for key, value in taken.items() if key not in given}
    added |= {key: [*taken[key], *values[key]] for key in _ADDED_UP if key in taken and key in given}
    # A rerun command lists every option itself, so it gets --settings=/dev/null and reads no file.
    no_file = {"settings": os.devnull} if taken else {}
    try:
        yield {**values, **added, **no_file}, SettingsFile(file, unused) if added or unused else None
    except UsageError as error:
        if not added:
            raise
        names = ", ".join(added).replace("_", "-")
        raise UsageError(f"{error}\nThese settings came from {file}: {names}.") from None


def _find(named: str | None) -> tuple[Path, dict[str, Any]]:
    """Return the settings file and its content. Parent folders, which may name a cluster, are ignored."""
    if not (named and named.strip()):
        pyproject = Path(_PYPROJECT)
        # Another project's pyproject.toml is not parsed, so that it cannot stop a run if it is broken.
        is_readable = os.access(pyproject, os.R_OK) and pyproject.is_file()
        is_ours = is_readable and b"conformance" in pyproject.read_bytes()
        shared = _section(pyproject, _read(pyproject)) if is_ours else {}
        if not os.path.lexists(_OWN):
            return pyproject, shared
        if shared:
            raise UsageError(
                f"There are settings in both {_OWN} and {pyproject}. Keep one, or name it in --settings."
            )
        named = _OWN
    file = path_of(named)
    content = _read(file)
    return file, _section(file, content) if "tool" in content or file.name == _PYPROJECT else content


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
        raise UsageError(f"{file}: tool.conformance must be a table. Begin it with [tool.conformance].")
    if file.name != _PYPROJECT and (strays := content.keys() - {"tool"}):
        raise UsageError(f"{file}: {min(strays)} stands outside [tool.conformance]. Move it there.")
    if file.name != _PYPROJECT and not section:
        raise UsageError(f"{file} has nothing in [tool.conformance]. Check that line's spelling.")
    return section


def _values(file: Path, table: dict[str, Any]) -> dict[str, Any]:
    """Return the file's settings as click would have read them, by `Option.key`."""
    content: dict[str, Any] = {}
    for written, value in table.items():
        name = written.replace("_", "-")
        if name in _OF_ONE_RUN:
            raise UsageError(f"{file}: {name} cannot be set in a file. Give --{name} on the command line.")
        if name in content:
            raise UsageError(f"{file}: {written} is there twice, with - and with _. Keep one.")
        content[name] = value
    fields: dict[str, Any] = {
        key: (_type_of(file, option), Field(None, alias=option.flag.removeprefix("--")))
        for key, option in sorted(_BY_KEY.items())
    }
    model = create_model("Settings", __base__=FileModel, **fields)
    settings = model.of_file(file, {"schema": SCHEMA} | content)
    return {key: value for key, value in settings if value is not None}


def _type_of(file: Path, option: Option) -> object:
    if option.is_switch:
        return StrictBool
    if option.key == "workers":
        return Annotated[int, Field(strict=True, ge=0)]
    return Annotated[object, PlainValidator(partial(_text_of, file, option))]


def _text_of(file: Path, option: Option, written: object) -> str | list[str]:
    """Return a TOML value as command-line text, or as a list of texts if the option is repeatable."""
    if option.key == "feature_gates" and isinstance(written, dict):
        written = [f"{gate}={on}" for gate, on in written.items()]
    if "CMD" in option.metavar and isinstance(written, list):
        written = shlex.join(map(str, written))
    texts = written if isinstance(written, list) and option.repeatable else [written]
    for each in texts:
        if isinstance(each, float) and "VERSION" in option.metavar:
            raise ValueError('This is a number. Quote it, as in "1.30". Unquoted, 1.30 means 1.3.')
        if type(each) not in (str, int, float):
            raise ValueError("This must be text. Put it in quotes.")
    found = [_from_folder_of(file, option, str(each)) for each in texts]
    return found if option.repeatable else found[0]


def _from_folder_of(file: Path, option: Option, text: str) -> str:
    """Resolve a relative path against the folder that contains the settings file."""
    folder, is_relative = file.absolute().parent, text.startswith(("./", "../"))
    if "CMD" in option.metavar and is_relative:
        return f"{shlex.quote(str(folder))}/{text}"
    is_path = option.metavar in ("FILE", "DIR", "PATH") or (option.metavar == "VERSION|DIR" and "/" in text)
    return str(folder / text) if is_path and text.strip() and not text.startswith("~") else text
