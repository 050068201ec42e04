"""A command that writes to --out."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import click

from conformance.base.errors import SetupError, UsageError
from conformance.plugin.out_option import out_among

Take = Callable[[str | None, list[str]], AbstractContextManager[object]]
"""Given --out and what may be the command's inputs, it locks that folder and removes earlier results."""


class OutCommand(click.Command):
    """A command line that click itself refuses leaves no earlier verdict either."""

    def __init__(self, *arguments: Any, take: Take, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._take = take

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError:
            out, others = out_among(args)
            inputs = [word.partition("=")[2] if word.startswith("-") else word for word in others]
            with suppress(UsageError, SetupError), self._take(out, list(filter(None, inputs))):
                pass
            raise
