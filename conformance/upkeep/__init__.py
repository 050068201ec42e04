"""Checks and cleans the machine that runs the suite."""
