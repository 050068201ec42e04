"""The `conformance` command. It imports only the module of the subcommand that the user names."""

from conformance.cli.loading import exiting_if_interrupted

with exiting_if_interrupted():
    from conformance.cli.group import main

__all__ = ["main"]
