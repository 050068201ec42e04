"""Defines the history file. Each line is a JSON object with a `type` and `t`, the seconds since the start."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from conformance.api import kinds

SCHEMA = 1

Entry = dict[str, Any]

# A redacted copy's header also has further_fields: the fields kept beyond clusters/stored-fields.yaml.
HEADER = "header"  # schema, scenario, one_clock: whether resource versions order changes across kinds
CHANGE = "change"  # kind, change, object
ACTION = "action"  # actor, text
COMPONENT = "component"  # name, state; when running version, emulated_version and gates, when crashed detail
WRITE = "write"  # method, path, body, after: last resource version seen, answer: the response's kind and name
HAND_BINDING = "hand-binding"  # uid of a pod that the scenario binds itself
POOL = "pool"  # storage_class, node, bytes
UNMET = "unmet"  # text of an expectation that has failed, since: when the scenario began to expect it
GAP = "gap"  # kind, reason
END = "end"  # kinds: those that were recorded. It is the last entry of a complete history

# Only the history of a node rollout has these.
ROLLOUT = "rollout"  # old_nodes, pods: names by workload, budget: the unavailable pods allowed per workload
DRAINED = "drained"  # node: its drainer has succeeded, so the node may now be deleted
CALL = "call"  # operation, volume, node, attempt: a call to the fake storage API begins
ANSWER = "answer"  # operation, volume, node, error: empty if it succeeded

_OF_ROLLOUTS = {ROLLOUT, DRAINED, CALL, ANSWER}
TYPES = {HEADER, CHANGE, ACTION, COMPONENT, WRITE, HAND_BINDING, POOL, UNMET, GAP, END} | _OF_ROLLOUTS

# Pods come first: see `Recorder.finish`. Events are recorded too, except under load.
ALWAYS_RECORDED = (kinds.POD, kinds.CLAIM, kinds.VOLUME, kinds.NODE, kinds.ATTACHMENT, kinds.CAPACITY)

ATTACH, DETACH, UNMOUNT = "attach", "detach", "unmount"
THROTTLED = "throttled"
RUNNING, STOPPED, CRASHED = "running", "stopped", "crashed"


def read_history(path: Path) -> Iterator[Entry]:
    """Yield the entries of a file that this run has written. stored.py reads a file that a user names."""
    with path.open("rb") as lines:
        yield from map(orjson.loads, lines)


def as_line(entry: Entry) -> bytes:
    try:
        return orjson.dumps(entry, str, orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:
        # Text from a scenario may contain a lone surrogate, which UTF-8 cannot encode.
        return json.dumps(entry, ensure_ascii=False, default=str).encode(errors="replace") + b"\n"
