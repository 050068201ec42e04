"""Builds Markdown in which text from a cluster or a user never becomes markup."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from conformance.base.text import is_link, one_line, printable

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#@$!]|:(?=//)|(?<=www)\.")


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def escaped_around_code(text: str) -> str:
    """Escape the text, but keep what stands between backticks as inline code."""
    parts = one_line(text).split("`")
    return "".join(code(part) if i % 2 else _MARKUP.sub(r"\\\g<0>", part) for i, part in enumerate(parts))


def code(text: str) -> str:
    """Return the text as inline code that is safe in a table cell, and never becomes a mention or a link."""
    return "`" + (one_line(text).replace("`", "'").replace("|", "\\|") or " ") + "`"


def block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{printable(text)}\n{fence}"


def table_lines(head: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows)]


def links(addresses: Iterable[str]) -> list[str]:
    return [f"[upstream]({quote(printable(each), ':/#?=%')})" for each in addresses if is_link(each)]
