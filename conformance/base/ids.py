"""The ids of cases, as in area.name[gate=on]@point, and the patterns that match them."""

import re
from fnmatch import fnmatchcase

_BEFORE_POINT = re.compile(r"@(?=[^\]]*$)")


def split_point(id: str) -> tuple[str, str]:
    """Split an id or a pattern into the case and the fault after its @, which may be empty."""
    case, *point = _BEFORE_POINT.split(id, maxsplit=1)
    return case, "".join(point)


def is_match(text: str, pattern: str) -> bool:
    """Return whether the text matches the pattern, in which only * and ? are wildcards."""
    # fnmatch would take [ for the start of a set, and [[] is its way to write the bracket itself.
    return fnmatchcase(text, pattern.replace("[", "[[]"))
