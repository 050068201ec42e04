"""Verdicts, and the files and terminal output that carry them."""
