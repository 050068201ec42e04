"""A command that writes to --out."""

import click


class OutCommand(click.Command):
    """If click refuses the command line, the error says that the results in --out are not this command's."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        has_out = any(word.partition("=")[0] == "--out" for word in args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if not has_out:
                raise
            note = "Nothing was changed: any results in --out are from an earlier run."
            raise click.UsageError(f"{error.format_message()}\n{note}", ctx) from None
