"""Holds what the commands share: their options, and how an error becomes a message and an exit code."""

import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

import click

from conformance.base import children
from conformance.base.errors import SetupError, UsageError
from conformance.base.options import Option, Values
from conformance.cli.interrupts import on_interrupt
from conformance.plugin.config import OPTIONS, RunConfig
from conformance.results.model import ExitCode

Command = TypeVar("Command", bound=Callable[..., None])

STRICT = click.option("--strict", is_flag=True, help="The same as --fail-on known-defect --fail-on skipped.")


class OutCommand(click.Command):
    """A command with --out. Its usage errors add that any results in --out are from an earlier run."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        has_out = any(word.partition("=")[0] == "--out" for word in args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if not has_out:
                raise
            note = "Nothing was changed: any results in --out are from an earlier run."
            raise click.UsageError(f"{error.format_message()}\n{note}", ctx) from None


def options_named(*keys: str) -> list[Option]:
    return [each for each in OPTIONS if each.key in keys]


def run_config_from(values: Values) -> RunConfig:
    config = RunConfig.from_options(values)
    return replace(config, fail_on=tuple(options_named("fail_on")[0].choices)) if values["strict"] else config


def with_options(options: Sequence[Option]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = click.option(
                option.flag,
                # With False, click would let the option's value be left out.
                is_flag=option.is_switch or None,
                multiple=option.repeatable,
                metavar=option.placeholder,
                # Every command but `run` refuses a second --kube-version.
                help=option.help if option.key == "kube_version" else option.full_help,
            )(command)
        return command

    return decorate


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn any error into a message and an exit code, and stop all child processes however the block ends."""
    try:
        with on_interrupt(signal.default_int_handler):
            yield
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(ExitCode.SETUP)
    except (UsageError, SetupError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(ExitCode.USAGE if isinstance(error, UsageError) else ExitCode.SETUP)
    except MemoryError:
        click.echo(
            "Error: The memory ran out. Free some, raise the memory limit, or give a smaller input.", err=True
        )
        sys.exit(ExitCode.SETUP)
    except click.ClickException:
        raise
    except Exception:
        # Python would exit with 1, which is the suite's code for a failed scenario.
        click.echo(f"{traceback.format_exc()}Error: This is a bug in the suite. Please report it.", err=True)
        sys.exit(ExitCode.SETUP)
    finally:
        children.close_all()
