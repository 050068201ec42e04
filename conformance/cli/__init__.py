"""The `conformance` command. It imports only the module of the subcommand that the user names."""

from conformance.cli.interrupts import exit_at_once, on_interrupt

with on_interrupt(exit_at_once):
    from conformance.cli.group import main

__all__ = ["main"]
