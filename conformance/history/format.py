"""Defines the history file.

A history has everything that was recorded during one case. Each line is a JSON object with a `type`, and with
`t`, the seconds since the case began. The changes of one kind are in order. Across kinds, order them by
`metadata.resourceVersion` and not by line. If `one_clock` is false, their order is not known.

- `header`: It has `schema` (1), `scenario`, `one_clock` and `further_fields`. The last has, by kind, the
  fields that invariants' `keeps` added to clusters/stored-fields.yaml. A history without it has whole
  objects.
- `change`: A watch event, with `kind`, `change` (`ADDED`, `MODIFIED` or `DELETED`) and `object`.
- `action`: Something that the scenario or a fake did, with `actor` and `text`.
- `component`: A component's `name` and `state`. If that is `running`, it has `version`, `emulated_version`,
  `gates` and maybe the `settings` that the scenario set. If it is `crashed`, it has `detail`. The third state
  is `stopped`.
- `write`: An API write by the suite, which `export` reads. It has `method`, `path`, `body`, `after` (the
  newest resource version seen before it) and `answer` (the kind and name of the response's object).
- `hand-binding`: The `uid` of a pod that the scenario bound itself.
- `pool`: The size of a storage pool, with `storage_class`, `node` and `bytes`.
- `unmet`: An expectation that failed, with its `text`, and `since`, the time when the wait for it began.
- `gap`: Changes of this `kind` may have been missed, for this `reason`.
- `rollout`: A node rollout begins. It has `old_nodes`, the `pods` by the name of their StatefulSet, and the
  `budget` of unavailable pods for each StatefulSet.
- `drained`: In a rollout, the drainer of `node` has succeeded, so the node may be deleted.
- `call`, `answer`: In a rollout, a call to the fake storage API and its answer. Both have `operation`,
  `volume` and `node`. A call has its `attempt`, and an answer has `error`, which is empty on success.
- `end`: The last entry of a complete history. Its `kinds`, if present, are those that were recorded.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from conformance.api import kinds

SCHEMA = 1

Entry = dict[str, Any]

HEADER = "header"
CHANGE = "change"
ACTION = "action"
COMPONENT = "component"
WRITE = "write"
HAND_BINDING = "hand-binding"
POOL = "pool"
UNMET = "unmet"
GAP = "gap"
END = "end"

# Only the history of a node rollout has these.
ROLLOUT = "rollout"
DRAINED = "drained"
CALL = "call"
ANSWER = "answer"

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
