"""Picks the lines of a Go program's log that say why it died."""

import re

_FATAL = re.compile(
    r'^(panic:|fatal error:|Error:|F\d{4} )|"command failed"|"level":"(fatal|panic)"|flag provided but not'
)
_ERROR = re.compile(r'^E\d{4} |"level":"error"|\b(error|fatal|failed|cannot)\b', re.IGNORECASE)
_MOST_LINES = 5
_WIDEST = 400


def error_lines(log: str) -> str:
    """Quote the first fatal lines, or else the last errors, or else the end of the log."""
    lines = [line.strip() for line in log.splitlines()]
    chosen = list(filter(_FATAL.search, lines))[:_MOST_LINES] or list(filter(_ERROR.search, lines)) or lines
    return last_lines("\n".join(chosen))


def last_lines(log: str) -> str:
    """Quote the end of the log, indented."""
    lines = [line.strip() for line in log.splitlines() if line.strip()] or ["(it wrote nothing)"]
    return "\n".join(f"    {line[:_WIDEST]}" for line in lines[-_MOST_LINES:])
