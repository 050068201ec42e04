"""What the watch makes of an expired resource version, with canned answers for a client."""

import io
import json
import threading

import pytest
import urllib3

from conformance.api import kinds
from conformance.api.client import ApiError
from conformance.api.watch import Watch

FIRST, LAST = 2, 40


class ExpiringOnce:
    """`writes` maps a version to the UID that it wrote, with a minus for a deletion."""

    def __init__(self, writes, is_compacted):
        self._writes, self._is_compacted = {1: "a", **writes}, is_compacted
        self._presents = [FIRST, LAST]
        self.resumed = threading.Event()

    def pages(self, path):
        yield self.request("GET", path)

    def request(self, method, path, body=None, query=None):
        if query and self._is_compacted:
            raise ApiError(path, 410, "too old")
        at = int(query["resourceVersion"]) if query else self._presents.pop(0)
        latest = {uid.lstrip("-"): (uid, version) for version, uid in self._writes.items() if version <= at}
        alive = [(uid, version) for uid, version in latest.values() if not uid.startswith("-")]
        items = [{"metadata": {"uid": uid, "resourceVersion": str(version)}} for uid, version in alive]
        return {"metadata": {"resourceVersion": str(at)}, "items": items}

    def open(self, method, path, body, query, timeout):
        if query["resourceVersion"] == str(LAST):
            self.resumed.set()
            return urllib3.HTTPResponse(io.BytesIO(), preload_content=False)
        expired = json.dumps({"type": "ERROR", "object": {"code": 410}}) + "\n"
        return urllib3.HTTPResponse(io.BytesIO(expired.encode()), preload_content=False)

    def pause_s(self, least_s, *_):
        return least_s


def watched(writes, is_compacted=False):
    client, changes, gaps = ExpiringOnce(writes, is_compacted), [], []

    def on_change(_, how, item):
        changes.append((how, item["metadata"]["uid"], int(item["metadata"]["resourceVersion"])))

    watch = Watch(client, kinds.POD, "ns", on_change, lambda _, why: gaps.append(why))
    assert client.resumed.wait(30)
    watch.stop()
    return changes[1:], gaps


def test_every_missed_state_is_replayed_in_order():
    changes, gaps = watched({3: "a", 4: "a", 17: "b", 18: "-a", 30: "b", 40: "b"})

    assert changes == [
        ("MODIFIED", "a", 3),
        ("MODIFIED", "a", 4),
        ("ADDED", "b", 17),
        ("DELETED", "a", 18),
        ("MODIFIED", "b", 30),
        ("MODIFIED", "b", 40),
    ]
    assert not gaps


@pytest.mark.parametrize(
    ("writes", "missed"),
    [({}, []), ({7: "a"}, ["MODIFIED"]), ({7: "-a"}, ["DELETED"]), ({8: "b"}, ["ADDED"])],
)
def test_after_a_compaction_a_relist_is_a_gap_only_if_something_changed(writes, missed):
    changes, gaps = watched(writes, is_compacted=True)

    assert [how for how, _, _ in changes] == missed
    assert len(gaps) == len(missed)


class EncryptedAfterShutdown:
    def __init__(self):
        self.reading, self._shut = threading.Event(), threading.Event()
        self.shutdown = self.close = self._shut.set

    def pages(self, _):
        yield {"metadata": {"resourceVersion": "1"}, "items": []}

    def open(self, *_):
        return self

    def stream(self, _):
        self.reading.set()
        self._shut.wait()
        yield b"\x17\x03\x03\xff\n"


def test_bytes_that_arrive_while_stopping_are_no_gap():
    client, gaps = EncryptedAfterShutdown(), []
    watch = Watch(client, kinds.POD, "ns", print, lambda _, why: gaps.append(why))
    assert client.reading.wait(30)

    watch.stop()

    assert not gaps
