"""The `conformance` command, a thin layer over pytest.

What is slow to load is imported by the command that needs it, so that `--help` and `list` answer at once.
"""

from conformance.cli.loading import exiting_if_interrupted

with exiting_if_interrupted():
    from conformance.cli.group import main

__all__ = ["main"]
