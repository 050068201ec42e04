"""Reads the text, JSON and YAML files that users name.

An error names the line and never quotes the file, which may hold secrets. Each `hint` is a sentence that says
which file to name instead.
"""

import io
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from conformance.base.errors import UsageError, did_you_mean, without_quotation

_DEEPEST = 32
_MOST_NODES = 500_000
_TEXT = "tag:yaml.org,2002:str"
_TOO_DEEP = f"This is nested too deeply, past {_DEEPEST} levels. Check the brackets."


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


def _resolvers(*tags: str) -> dict[str, list[Any]]:
    """Return PyYAML's rules for recognising unquoted values of these types. Any other value stays text."""
    return {
        start: [rule for rule in rules if rule[0].rpartition(":")[2] in tags]
        for start, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Keeps numbers and dates as text, so that an unquoted 1.30 does not become 1.3."""

    yaml_implicit_resolvers = _resolvers("null", "bool", "merge")

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        # PyYAML's own errors for a bad value would quote that value.
        if node.tag not in self.yaml_constructors:
            raise _error_at(node, "a value begins with !, which makes it a tag")
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError):
            raise _error_at(node, "a value does not fit its !!tag, or only looks like a number") from None


_OF_MANIFESTS = _resolvers("null", "bool", "int", "float")


class ManifestLoader(_Loader):
    """Reads values as kubectl does: numbers are numbers, and dates are text."""

    yaml_implicit_resolvers = _resolvers("null", "bool", "int", "float", "merge")


class TextLoader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    """Keeps every value as the text that was written, and refuses a key that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        if len(mapping) < len(keys):
            repeated = next(key for index, (key, _) in enumerate(node.value) if key.value in keys[:index])
            raise _error_at(repeated, "a key is given twice. Keep one, or begin a new entry with a dash")
        return mapping


def read_yaml(path: Path, most_mib: int, hint: str, loader: Any = _Loader) -> tuple[Any, yaml.Node | None]:
    """Return the value of the file's one document, and its root node, which has the line numbers."""
    content = read_bytes(path, most_mib, hint)
    try:
        _check_limits(path, content)
        root = yaml.compose(content, loader)
        return root and loader("").construct_document(root), root
    except yaml.YAMLError as error:
        raise invalid_yaml(path, error, content) from None


def manifest_scalar(event: Any) -> Any:
    """Return the number, truth value or null that a manifest's ScalarEvent stands for, or else its text."""
    tag = event.tag or (_tag_of(event.value) if event.implicit[0] else _TEXT)
    if tag == _TEXT:
        return event.value
    value = _Loader("").construct_object(yaml.ScalarNode(tag, event.value, event.start_mark), deep=True)
    return value if isinstance(value, int | float | None) else event.value


@lru_cache(maxsize=4096)
def _tag_of(unquoted: str) -> str:
    """Return the type of an unquoted value. As for kubectl, numbers are numbers and dates are text."""
    return next((tag for tag, rule in _OF_MANIFESTS.get(unquoted[:1], ()) if rule.match(unquoted)), _TEXT)


def invalid_yaml(path: Path, error: yaml.YAMLError, content: bytes = b"") -> UsageError:
    """Return the parser's error with its line and a fix. The file's `content` makes the fix more exact."""
    if not isinstance(error, yaml.MarkedYAMLError):
        return UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    place = f"{path}:{error.problem_mark.line + 1 if error.problem_mark else 1}"
    # libyaml reads ahead, so it may reach its own limit of depth before `_check_limits` reaches ours.
    if "nesting" in str(error.problem):
        return UsageError(f"{place}: {_TOO_DEEP}")
    fix = "Indent with spaces, not tabs, and quote text that has a : or begins with a sign such as * or !."
    if ":\N{NO-BREAK SPACE}".encode() in content:
        fix = "A colon is followed by a no-break space. Type a plain one."
    return UsageError(f"{place}: This is not valid YAML: {without_quotation(str(error.problem))}. {fix}")


def _error_at(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _check_limits(path: Path, content: bytes) -> None:
    """Refuse YAML that is nested too deeply, or is too large with its aliases expanded, before loading it."""
    count, sizes = 0, dict[str | None, int]()
    enclosing: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            enclosing.append((event.anchor, count))
            # An alias inside the value that it names would expand for ever.
            sizes[event.anchor] = _MOST_NODES
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = enclosing.pop()
            sizes[anchor] = count - before
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(enclosing) > _DEEPEST or count > _MOST_NODES:
            place = f"{path}:{event.start_mark.line + 1 if event.start_mark else 1}"
            if count > _MOST_NODES:
                raise UsageError(f"{place}: This makes over {_MOST_NODES:,} values. Use fewer YAML aliases.")
            raise UsageError(f"{place}: {_TOO_DEEP}")
