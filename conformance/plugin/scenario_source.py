"""Finds the scenarios that a file declares, as far as that is possible without importing it."""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import TypeGuard


@dataclass(frozen=True)
class Written:
    line: int
    id: str | None
    profile: str | None
    """The id and the profile are None unless they are written as plain strings."""


def written_in(file: Path) -> list[Written]:
    try:
        source = file.read_bytes()
        nodes = list(ast.walk(ast.parse(source))) if b"scenario" in source or b"world" in source else []
    except (OSError, SyntaxError, ValueError):
        return []
    # Other plugins, such as pytest-bdd, have a `scenario` too.
    spellings = {spelling for node in nodes for spelling in _spellings(node)}
    calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) in spellings]
    # A user's own decorator may call `scenario` indirectly.
    others = (
        node for node in nodes if _looks_like_a_scenario(node) and not set(node.decorator_list) & set(calls)
    )
    indirect = [Written(node.lineno, None, None) for node in others]
    return sorted([*map(_written, calls), *indirect], key=lambda each: each.line)


def _looks_like_a_scenario(node: ast.AST) -> TypeGuard[ast.FunctionDef]:
    if not (isinstance(node, ast.FunctionDef) and any(each.arg == "world" for each in node.args.args)):
        return False
    called = (ast.unparse(each.func) for each in node.decorator_list if isinstance(each, ast.Call))
    return any(not name.endswith(("fixture", "wraps")) and ".mark." not in name for name in called)


def _spellings(node: ast.AST) -> list[str]:
    """Return the names under which this import statement makes our `scenario` available."""
    if isinstance(node, ast.ImportFrom) and node.module == "conformance":
        return [each.asname or "scenario" for each in node.names if each.name in ("scenario", "*")]
    if isinstance(node, ast.Import):
        return [f"{each.asname or each.name}.scenario" for each in node.names if each.name == "conformance"]
    return []


def _written(call: ast.Call) -> Written:
    arguments = {each.arg: each.value for each in call.keywords} | dict(zip(["id"], call.args, strict=False))
    return Written(
        call.lineno, _text(arguments.get("id")), _text(arguments.get("profile", ast.Constant("core")))
    )


def _text(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
