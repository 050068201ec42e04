"""The ids of cases, as in area.name[gate=on]@point, and the patterns that match them."""

import re
from functools import cache

_BEFORE_POINT = re.compile(r"@(?=[^\]]*$)")


def split_point(id: str) -> tuple[str, str]:
    """Split an id or a pattern into the case and the fault after its @, which may be empty."""
    case, *point = _BEFORE_POINT.split(id, maxsplit=1)
    return case, "".join(point)


def is_match(text: str, pattern: str) -> bool:
    """Return whether the text matches the pattern, in which only * and ? are wildcards."""
    return bool(_expression(pattern).fullmatch(text))


@cache
def _expression(pattern: str) -> re.Pattern[str]:
    # This is cached, since each worker matches every case against every known defect.
    return re.compile("".join({"*": ".*", "?": "."}.get(each) or re.escape(each) for each in pattern))
