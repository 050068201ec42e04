"""Parses the scheduler's message for an unschedulable pod, whose wording changes between releases."""

import re
from collections import Counter
from functools import lru_cache

from conformance.base.data import cluster_data

REASONS: dict[str, str] = cluster_data("refusal-reasons")
EVERY_NODE = 0
"""Stands in for the node count when the scheduler rejected the pod before it looked at any node."""


def counted_reasons(message: str) -> dict[str, int]:
    """Return how many nodes each reason in the message rejected, by its name in REASONS or its wording."""
    counts: Counter[str] = Counter()
    for words, count in counted_words(message).items():
        counts.update({name_of_reason(words): count})
    return dict(sorted(counts.items()))


def counted_words(message: str) -> Counter[str]:
    """Return how many nodes each reason in the message rejected, by the scheduler's own wording."""
    said = re.sub(r"^0/\d+ nodes are available: *", "", message).partition("preemption:")[0]
    counts: Counter[str] = Counter()
    for part in filter(None, re.split(r", (?=\d+ )", re.split(r"\.(?: |$)", said)[0].strip())):
        count, _, words = part.partition(" ")
        counts.update({words: int(count)} if count.isdigit() else {part: EVERY_NODE})
    return counts


@lru_cache(maxsize=1024)
def name_of_reason(words: str) -> str:
    return next((name for name, pattern in REASONS.items() if re.search(pattern, words)), words)
