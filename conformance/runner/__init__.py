"""Runs cases for the commands: with pytest in this process, or with `conformance` in a child process."""
