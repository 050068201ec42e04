"""Tells whether two runs of a case have failed in the same way."""

import re

from conformance.results.model import CaseResult

_VARYING = re.compile(
    "|".join(
        [
            r"\b[IWEF]\d{4} [\d:.]+ +\d+",  # The head of a log line.
            r"\d{4}-\d\d-\d\dT[\d:.]+Z?",
            r"\b\d+(\.\d+)? ?(ms|s)\b",
            r"\b1\.\d\d\.\d+[\w.+-]*\b",  # A version of Kubernetes.
            r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
            r"\b0x[0-9a-f]+\b",
            r"(?<=\.go:)\d+",
            r"(?<=127\.0\.0\.1:)\d+",
            r"(?<=\w-)[bcdfghjklmnpqrstvwxz2456789]{5,10}\b",  # What Kubernetes adds to a generated name.
        ]
    )
)
_NODE = re.compile(r"\bnode-\d+\b")


def signature(case: CaseResult) -> str:
    """Return the messages of the case's failures, without what is known to vary between runs of one failure.

    A case whose outcome is `error` has no failures, so its `reason` is used instead.
    The scheduler chooses at random among equal nodes, so nodes are numbered in the order of their mention.
    """
    text = _VARYING.sub("*", "\n".join(each.message for each in case.failures) or case.reason)
    nodes = list(dict.fromkeys(_NODE.findall(text)))
    return " ".join(_NODE.sub(lambda node: f"node-{nodes.index(node[0])}", text).split())
