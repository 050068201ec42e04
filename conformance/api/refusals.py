"""Reading the scheduler's refusal of a pod, whose words change between releases."""

import re
from collections import Counter
from functools import lru_cache

from conformance.base.data import cluster_data

REASONS: dict[str, str] = cluster_data("refusal-reasons")
EVERY_NODE = 0
"""In place of a count, where the pod was refused before any node was looked at."""


def counted_reasons(message: str) -> dict[str, int]:
    """For how many nodes each reason was given. One that has no name keeps its words."""
    said = re.sub(r"^0/\d+ nodes are available: *", "", message).partition("preemption:")[0]
    counts: Counter[str] = Counter()
    for part in filter(None, re.split(r", (?=\d+ )", re.split(r"\.(?: |$)", said)[0].strip())):
        count, _, words = part.partition(" ")
        counts.update({_name(words): int(count)} if count.isdigit() else {_name(part): EVERY_NODE})
    return dict(sorted(counts.items()))


@lru_cache(maxsize=1024)
def _name(words: str) -> str:
    return next((name for name, pattern in REASONS.items() if re.search(pattern, words)), words)
