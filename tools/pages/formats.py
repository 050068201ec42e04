"""Makes the page of file formats, from the docstrings of the types and functions that define them.

In a docstring, a list item like "- `key`: meaning" describes a key that is not a field of the type.
"""

# ruff: noqa: SLF001 - the models and the limits are private to the modules that read the files

import inspect
import re
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from typing_extensions import is_typeddict

from conformance.base import file_models, text_files
from conformance.base.file_models import FileModel
from conformance.cli.listing import GateCoverage
from conformance.cost import workloads
from conformance.disturb import order
from conformance.explore import findings, replay_file
from conformance.history import format as history
from conformance.history import stored
from conformance.plugin import settings_file
from conformance.qualify import accepted
from conformance.qualify import folder as qualify_folder
from conformance.rehearse import folder as rehearse_folder
from conformance.relay import driver_file
from conformance.render import explanation, qualification
from conformance.render.rehearsal import RehearsalPage
from conformance.results import defects_file, reading
from conformance.results.model import Report
from conformance.results.rehearsal import Rehearsal
from conformance.workloads import documents
from conformance.workloads import reading as snapshots
from conformance.workloads.header import SnapshotHeader
from tools.pages.writing import attribute_docstrings, table

_INTRODUCTION = f"""# File formats

`make docs` writes this page from docstrings in the code. Do not edit it.

The files that the suite writes come first, and then [those that you write](#known-defects-file).
Any file may have CRLF line ends and a byte-order mark, and YAML and JSON may be in UTF-16.
A YAML file of yours must be indented with spaces. It may have {text_files._DEEPEST} levels of nesting, and
{text_files._MOST_NODES:,} values with its aliases expanded. JSON may have about 1,000 levels.
An unknown key in a file of yours, or a file over its limit, is refused with exit code 2.
A newer release may add keys to the files that it writes.
"""
_LIST = """`conformance list --json` prints an array with an object for each case.

- `id`, `meaning`, `profile`: The case's id, the sentence that says what must hold, and its profile.
- `since`, `until`: The first and the last release that the scenario applies to, or null.
- `gates`: The feature gates that the case sets.
- `needs`: The abilities that the cluster must have.
- `upstream`: Links to the upstream issues and KEPs.
"""
_SCALARS = {str: "text", bool: "boolean", int: "integer", float: "number", NoneType: "null"}
_NOT_IN_FILES = {(driver_file.CsiDriver, "file")}


def page() -> str:
    counts = ", ".join(f"{most:,} {kind}s" for kind, most in snapshots._MOST.items())
    limits_of_snapshot = (
        f"{snapshots._MOST_GIB} GiB, {counts}, {snapshots._MOST_OF_OTHERS:,} objects of any other kind, "
        f"and {documents._MOST_OBJECT_MIB} MiB in one object"
    )
    sections = {
        "report.json": [*_of_type(Report, more=_body(Report.to_json)), _mib(reading)],
        "history.jsonl": [
            *_of_text(_body(history), "`type`"),
            _limit(f"{stored._MOST_GIB} GiB, and {stored._LONGEST_LINE // 2**20} MiB in one line"),
        ],
        "qualification.json": [
            *_of_text(_body(qualification.Page.as_json)),
            *_of_text(_body(qualification._as_json)),
            _mib(qualify_folder),
        ],
        "rehearsal.json": [*_of_type(Rehearsal, more=_body(RehearsalPage.as_json)), _mib(rehearse_folder)],
        "explain --json": _of_text(_body(explanation.explanation_json)),
        "findings.json": [*_of_type(findings.Findings, skip=("cluster", "against")), _mib(findings)],
        "replay.json": [
            *_of_type(replay_file.Replay, skip=("steps",)),
            _limit(
                f"{replay_file._MOST_MIB} MiB, {replay_file._MOST_STEPS} steps "
                f"and {replay_file._MOST_REPLAYS} replays"
            ),
        ],
        "points.json": [*_of_text(_body(order.write_tried)), _mib(order)],
        "Snapshot header": [*_of_type(SnapshotHeader), _limit(limits_of_snapshot)],
        "list --json": [
            *_of_text(_LIST),
            "With `--gates`, the array has an object for each feature gate.",
            *_of_type(GateCoverage),
        ],
        "Known-defects file": [*_of_type(defects_file._File), _mib(defects_file)],
        "Accepted file": [*_of_type(accepted._AcceptedFile), _mib(accepted)],
        "Settings file": [
            *_of_text(_body(settings_file)),
            f"The keys are {', '.join(sorted(f'`{key}`' for key in settings_file._BY_KEY))}.".replace(
                "_", "-"
            ),
        ],
        "CSI driver file": [*_of_type(driver_file.CsiDriver), _mib(driver_file)],
        "Cost workloads": [*_of_type(workloads._WorkloadsFile), _mib(workloads)],
    }
    parts = [_INTRODUCTION]
    for title, (*blocks, last) in sections.items():
        # A limit is about the whole file, so it goes before the headings of the nested objects.
        nested = next((at for at, block in enumerate(blocks) if block.startswith("###")), len(blocks))
        parts += [f"## {title}", *blocks[:nested], last, *blocks[nested:]]
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"


def _limit(text: str) -> str:
    return f"The suite reads such a file up to {text}."


def _mib(reader: Any) -> str:
    return _limit(f"{reader._MOST_MIB:,} MiB")


def _body(writer: object) -> str:
    """Return a docstring without its first line, which is about the code."""
    return (inspect.getdoc(writer) or "").partition("\n\n")[2]


def _of_text(text: str, column: str = "Key") -> list[str]:
    rows = _rows(text)
    return [_prose(text), table([column, "Meaning"], rows)] if rows else [text]


def _rows(text: str) -> list[list[str]]:
    items = re.findall(r"^- (`.*(?:\n  .*)*)", text, re.MULTILINE)
    return [re.split(r"(?<=`):\s", item, maxsplit=1) for item in items]


def _prose(text: str) -> str:
    return re.split(r"^- `", text, maxsplit=1, flags=re.MULTILINE)[0]


def _of_type(cls: type, path: str = "", more: str = "", skip: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the text and the table of one object, and then those of the objects in it but not in `skip`."""
    # A dataclass without a docstring gets its signature as one.
    text = "" if (cls.__doc__ or "").startswith(f"{cls.__name__}(") else inspect.cleandoc(cls.__doc__ or "")
    fields = cls.model_fields if issubclass(cls, BaseModel) else {}
    is_users = issubclass(cls, FileModel)
    rows = [[key, "", meaning] for key, meaning in _rows(f"{text}\n{more}")]
    if is_users and not path:
        rows.append(["`schema`", "required", f"{file_models.SCHEMA}."])
    meanings, nested = attribute_docstrings(cls), list[str]()
    for name, hint in ({k: v.annotation for k, v in fields.items()} or get_type_hints(cls)).items():
        if (cls, name) in _NOT_IN_FILES:
            continue
        key, meaning = fields[name].alias or name if fields else name, meanings.get(name, "")
        kind, inner = _kind(hint), list(_leaves(hint))
        place = f"{path}.{key}".lstrip(".") + "[]" * kind.startswith("list")
        if is_users:
            kind = "required" if fields[name].is_required() else _default(fields[name].default)
            inner = [each for each in inner if issubclass(each, FileModel)]
        rows.append(
            [f"`{key}`", kind, "<br>".join(filter(None, [_prose(meaning).strip(), *map(_values, inner)]))]
        )
        if _rows(meaning):
            nested += [f"### `{place}`", _of_text(meaning)[1]]
        elif name not in skip:
            for each in filter(_is_object, inner):
                nested += [f"### `{place}`", *_of_type(each, place)]
    yield from (_prose(text), _prose(more))
    yield table(["Key", "Default" if is_users else "Type", "Meaning"], rows)
    yield from nested


def _is_object(hint: Any) -> bool:
    return is_dataclass(hint) or is_typeddict(hint) or issubclass(hint, BaseModel)


def _leaves(hint: Any) -> Iterator[type]:
    """Yield the classes that a type annotation is made of."""
    if isinstance(hint, type):
        yield hint
    for each in get_args(hint):
        yield from _leaves(each)


def _kind(hint: Any) -> str:
    """Return the JSON type for a type annotation."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " or ".join(map(_kind, parts))
    if origin is Literal:
        return " or ".join(f"`{each}`" for each in parts)
    if origin:
        return "map" if issubclass(origin, Mapping) else "list"
    return next(
        (word for scalar, word in _SCALARS.items() if scalar in getattr(hint, "__mro__", ())), "object"
    )


def _default(value: object) -> str:
    return f"`{value}`" if type(value) is int and value else ""


def _values(cls: type) -> str:
    """Return the values of an enum, each with its meaning."""
    if not issubclass(cls, Enum):
        return ""
    meanings = attribute_docstrings(cls)
    return "<br>".join(f"`{each.value}`: {meanings.get(each.name, '')}".removesuffix(": ") for each in cls)
