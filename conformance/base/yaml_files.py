"""Reading YAML that a person has written: within limits, with tabs, and with errors that name the line."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from conformance.base.errors import UsageError, without_quotation

_DEEPEST = 32
_TOO_DEEP = f"This is nested too deeply, past {_DEEPEST} levels. Check the brackets."
_MOST_NODES = 500_000
_TAB_WIDTHS = (2, 4, 8)
_NULL, _BOOL, _MERGE = (f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "merge"))
_USUAL_FIX = "Check the indentation, and quote text that has a : or begins with a sign such as *, &, ! or >."


class _PlacingLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Raises a YAML error with a line for a bad value. PyYAML's own errors would quote that value."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag not in self.yaml_constructors:
            problem = "a value begins with !, which makes it a tag"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError):
            problem = "a value does not fit its !!tag, or only looks like a number"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


class _Loader(_PlacingLoader):
    """Numbers and dates stay text, so that an unquoted 1.30 is not 1.3."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        start: [each for each in resolvers if each[0] in (_NULL, _BOOL, _MERGE)]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


class _ManifestLoader(_PlacingLoader):
    """As for kubectl, numbers are numbers and dates are text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        start: [each for each in resolvers if not each[0].endswith((":timestamp", ":value"))]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_documents(path: Path, content: bytes) -> list[Any]:
    """Those of a file of manifests that are not empty. `path` is for messages."""
    try:
        _check_shape(path, content)
        return [each for each in yaml.load_all(content, _ManifestLoader) if each is not None]
    except yaml.YAMLError as error:
        raise invalid_yaml(path, error, content) from None


def read_nodes(path: Path, most_mib: int) -> yaml.Node | None:
    """None for an empty file. An OSError is left to the caller, who knows what the file is for."""
    with path.open("rb") as file:
        content = file.read(most_mib * 2**20 + 1)
    if len(content) > most_mib * 2**20:
        raise UsageError(f"{path} is over {most_mib} MiB, more than such a file may have. Split it.")
    try:
        return _composed(path, content)
    except yaml.MarkedYAMLError as error:
        # libyaml reads ahead, and may meet a limit of its own first.
        if "nesting" in str(error.problem):
            raise UsageError(f"{path}:{_line(error) + 1}: {_TOO_DEEP}") from None
        if b"\t" in content and (root := _with_tabs_as_spaces(path, content)):
            return root
        raise invalid_yaml(path, error, content) from None
    except yaml.YAMLError as error:
        raise invalid_yaml(path, error) from None


def values_of(path: Path, root: yaml.Node) -> Any:
    try:
        return _Loader("").construct_document(root)
    except yaml.YAMLError as error:
        raise invalid_yaml(path, error) from None


def invalid_yaml(path: Path, error: yaml.YAMLError, content: bytes = b"") -> UsageError:
    """Return an error with the place and the cause, and none of the file's text, which may hold a password.

    `content` is the file's, and makes the advice more exact.
    """
    if not isinstance(error, yaml.MarkedYAMLError):
        return UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    cause = without_quotation(str(error.problem))
    return UsageError(f"{path}:{_line(error) + 1}: This is not valid YAML: {cause}. {_hint(content, error)}")


def _composed(path: Path, content: bytes) -> yaml.Node | None:
    _check_shape(path, content)
    root: yaml.Node | None = yaml.compose(content, _Loader)
    return root


def _check_shape(path: Path, content: bytes) -> None:
    """Before anything is built, and with each alias counted as all that it stands for."""
    count, sizes = 0, dict[str | None, int]()
    enclosing: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            enclosing.append((event.anchor, count))
            # An alias within what it names would never end.
            sizes[event.anchor] = _MOST_NODES
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = enclosing.pop()
            sizes[anchor] = count - before
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(enclosing) > _DEEPEST or count > _MOST_NODES:
            place = f"{path}:{event.start_mark.line + 1 if event.start_mark else 1}"
            if count > _MOST_NODES:
                raise UsageError(f"{place}: This makes over {_MOST_NODES:,} values. Use fewer aliases.")
            raise UsageError(f"{place}: {_TOO_DEEP}")


def _with_tabs_as_spaces(path: Path, content: bytes) -> yaml.Node | None:
    """YAML forbids indenting with tabs. They are taken if every usual width that parses means the same."""
    readings = {}
    for width in _TAB_WIDTHS:
        with suppress(yaml.YAMLError):
            if root := _composed(path, content.expandtabs(width)):
                readings[_meaning(root)] = root
    return readings.popitem()[1] if len(readings) == 1 else None


def _meaning(node: yaml.Node) -> object:
    if isinstance(node, yaml.MappingNode):
        return "map", *((_meaning(key), _meaning(value)) for key, value in node.value)
    if isinstance(node, yaml.SequenceNode):
        return "list", *map(_meaning, node.value)
    return " ".join(node.value.split())


def _line(error: yaml.MarkedYAMLError) -> int:
    return error.problem_mark.line if error.problem_mark else 0


def _hint(content: bytes, error: yaml.MarkedYAMLError) -> str:
    if b"\t" in b"".join(content.splitlines()[_line(error) :][:1]):
        return "How deep its tabs reach is not clear. Use spaces, not tabs."
    if content.lstrip().startswith(b"```"):
        return "Remove the lines of backticks."
    if ":\N{NO-BREAK SPACE}".encode() in content:
        return "A colon is followed by a no-break space. Type a plain one."
    return _USUAL_FIX
