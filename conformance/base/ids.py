"""Splits and matches case ids, such as area.name[gate=on]@point. A point names a fault to inject."""

import re
from fnmatch import fnmatchcase

_BEFORE_POINT = re.compile(r"@(?=[^\]]*$)")

GATE_FLIP, GATE_COST = "lifecycle.gate-flip", "scale.gate-cost"
"""The scenarios that flip any feature gate on a running cluster, and that measure its cost."""


def split_point(id: str) -> tuple[str, str]:
    """Split an id or a pattern at its @ into the case and the fault point. With no @, the point is ""."""
    case, *point = _BEFORE_POINT.split(id, maxsplit=1)
    return case, "".join(point)


def is_match(text: str, pattern: str) -> bool:
    """Return whether the text matches the pattern, in which only * and ? are wildcards."""
    # fnmatch would take [ for the start of a set, and [[] is its way to write the bracket itself.
    return fnmatchcase(text, pattern.replace("[", "[[]"))
