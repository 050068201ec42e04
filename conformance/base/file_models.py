"""Checks a user's file against a pydantic model, and turns what pydantic finds into a plain error."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, PlainValidator, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from conformance.base.errors import UsageError, did_you_mean

T = TypeVar("T")

SCHEMA = 1

_FIXES = {
    "bool_parsing": "This is neither true nor false. Write one of them.",
    "bool_type": "This must be true or false, with no quotes.",
    "int_type": "This must be a whole number, with no quotes.",
    "missing": "This key is missing or has no value. Add one.",
    "string_type": "This must be text. Put it in quotes.",
}


class FileModel(BaseModel, frozen=True):
    """The model of a user's file, or of a map in it. Validators raise a ValueError that says the fix."""

    hint: ClassVar[str] = ""
    """A sentence that says what a correct file looks like."""

    @classmethod
    def of_file(cls, file: Path, content: object, root: yaml.Node | None = None, /, **extra: object) -> Self:
        """Validate a file's parsed content. `extra` has the fields that are not written in the file."""
        if not isinstance(content, dict) or "schema" not in content:
            raise UsageError(f"{file} has no `schema`, so it is not the right kind of file. {cls.hint}")
        if (schema := content.pop("schema")) not in (SCHEMA, str(SCHEMA)):
            raise UsageError(
                f"{place_of(file, root, ['schema'])}: This release reads schema {SCHEMA}, not {schema}. "
                "Use the release of the suite that the file was written for, or a later one."
            )
        try:
            return cls.model_validate(content | extra)
        except ValidationError as error:
            first = error.errors()[0]
        if first["type"] == "unknown_key":
            raise UsageError(f"{place_of(file, root, [*first['loc'], first['ctx']['key']])}: {first['msg']}")
        if first["type"] == "value_error":
            problem = str(first["ctx"]["error"])
        else:
            problem = _FIXES.get(first["type"], f"{first['msg']}. {cls.hint}".strip())
        keys = [f"entry {key + 1}" if isinstance(key, int) else key for key in first["loc"]]
        if root:
            # The line already tells which entry it is.
            keys = [key for key in first["loc"] if isinstance(key, str)][-1:]
        raise UsageError(": ".join([place_of(file, root, first["loc"]), *keys, problem]))

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, written: object) -> object:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if not isinstance(written, dict):
            raise ValueError(f"This must be a map, with the keys {', '.join(known)}.")
        given = {key: value for key, value in written.items() if value is not None}
        if unknown := [str(key) for key in given if key not in known]:
            details = {"key": unknown[0], "hint": did_you_mean(unknown[0], known)}
            raise PydanticCustomError("unknown_key", "There is no key {key}.{hint}", details)
        return given


def place_of(file: Path, node: yaml.Node | None, keys: Sequence[str | int]) -> str:
    """Return `file:line` for the value that these keys and indexes lead to, or for its nearest parent."""
    if not node:
        return str(file)
    line = node.start_mark.line
    for key in keys:
        if isinstance(node, yaml.SequenceNode) and isinstance(key, int):
            node = node.value[key]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            name, node = next((pair for pair in reversed(node.value) if pair[0].value == key), (node, node))
            line = name.start_mark.line if isinstance(key, str) else line
    return f"{file}:{line + 1}"


def from_text(parse: Callable[[str], object]) -> PlainValidator:
    """Return a validator that gives `parse` the value as one line of text. `parse` may raise a UsageError."""

    def validate(written: object) -> object:
        if not isinstance(written, str):
            raise ValueError(_FIXES["string_type"])
        try:
            return parse(" ".join(written.split()))
        except UsageError as error:
            raise ValueError(str(error)) from None

    return PlainValidator(validate)


def one_of(choices: Collection[str], text: str) -> str:
    """Return `text` if it is one of the choices."""
    if text not in choices:
        raise ValueError(
            f"{text!r} is not known.{did_you_mean(text, choices)} Choose from {', '.join(choices)}."
        )
    return text


def as_list(written: object) -> list[Any]:
    """Return a list as it is, a single value as a list of one, and an empty value as an empty list."""
    if isinstance(written, list):
        return written
    return [] if not written or str(written).strip() in ("", "~", "null") else [written]


def _not_empty(written: object) -> object:
    if not as_list(written):
        raise ValueError("This is empty. Give it a value.")
    return written


NOT_EMPTY = BeforeValidator(_not_empty)
Line = Annotated[str, from_text(str)]
Several = Annotated[tuple[T, ...], BeforeValidator(as_list)]
