"""Makes the page that describes every command, from the same declarations as its --help."""

import inspect
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import click

from conformance.cli.group import main
from conformance.plugin.config import OPTIONS
from tools.pages.writing import table

_INTRODUCTION = """# Commands

`make docs` writes this page from the commands' `--help`. Do not edit it.
"""
# A code span, or a word that belongs in one: an option, or one with characters that Markdown interprets.
_CODE = re.compile(r"`[^`]*`|'[^' ]*\*[^' ]*'|(?<![\w-])(--[a-z-]+|-n\b|[\w./]*[*<{$~@][\w./*>}]*(?<!\.))")

_Row = tuple[str, str]
"""An option with its placeholder, and its help."""


def page() -> str:
    root = click.Context(main, info_name="conformance")
    contexts = {}
    for name in main.commands:
        command = main.resolve_command(root, [name])[1]
        assert command
        contexts[name] = click.Context(command, root, name)
    rows = {name: list(_rows(context)) for name, context in contexts.items()}
    shared = [row for row, count in Counter(row for own in rows.values() for row in own).items() if count > 1]
    summaries = ([f"[`{name}`](#{name})", each.short_help or ""] for name, each in main.commands.items())
    parts = [_INTRODUCTION, table(["Command", "What it does"], summaries), *_paragraphs(main)]
    for name, context in contexts.items():
        usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
        parts += [f"## {name}\n", f"```\n{usage}\n```\n", *_paragraphs(context.command)]
        if own := [row for row in rows[name] if row not in shared]:
            parts.append(_options(own))
        if flags := [row[0].split()[0] for row in rows[name] if row in shared]:
            parts.append(f"It takes these [shared options](#shared-options): {_listed(flags)}.\n")
    return "\n".join([*parts, "## Shared options\n", _options(sorted(shared)), *_providers()])


def _rows(context: click.Context) -> Iterator[_Row]:
    for parameter in context.command.params:
        if isinstance(parameter, click.Option) and (row := parameter.get_help_record(context)):
            yield row


def _paragraphs(command: click.Command) -> Iterator[str]:
    """Yield a command's description. A paragraph that click does not wrap becomes a code block."""
    for text in filter(None, (command.help, command.epilog)):
        for paragraph in inspect.cleandoc(text).split("\n\n"):
            if paragraph.startswith("\b"):
                yield f"```{paragraph[1:]}\n```\n"
            else:
                yield f"{_marked(' '.join(paragraph.split()))}\n"


def _options(rows: Iterable[_Row]) -> str:
    return table(["Option", "Meaning and default"], ([f"`{flag}`", _marked(text)] for flag, text in rows))


def _providers() -> list[str]:
    flags = defaultdict(list)
    for option in OPTIONS:
        if option.providers:
            flags[" or ".join(option.providers)].append(option.flag)
    rows = ([providers, _listed(own)] for providers, own in flags.items())
    note = "These options are refused with any other `--provider`.\n"
    return ["## Options that need a provider\n", note, table(["Provider", "Options"], rows)]


def _listed(flags: Iterable[str]) -> str:
    return ", ".join(f"`{flag}`" for flag in flags)


def _marked(text: str) -> str:
    return _CODE.sub(lambda found: f"`{found[0].strip('`')}`", text)
