"""What the watch makes of an expired resource version, with canned answers for a client."""

import io
import json
import threading

import pytest
import urllib3

from conformance.api import kinds
from conformance.api.watch import Watch


def listing(version, **versions):
    items = [{"metadata": {"uid": uid, "resourceVersion": str(at)}} for uid, at in versions.items()]
    return {"metadata": {"resourceVersion": str(version)}, "items": items}


class ExpiringOnce:
    def __init__(self, *listings):
        self._listings = list(listings)
        self.resumed = threading.Event()

    def request(self, method, path):
        return self._listings.pop(0)

    def open(self, method, path, body, query, timeout):
        if query["resourceVersion"] == "9":
            self.resumed.set()
            return urllib3.HTTPResponse(io.BytesIO(), preload_content=False)
        expired = json.dumps({"type": "ERROR", "object": {"code": 410}}) + "\n"
        return urllib3.HTTPResponse(io.BytesIO(expired.encode()), preload_content=False)


@pytest.mark.parametrize(
    ("relisted", "missed"),
    [({"a": 1}, []), ({"a": 7}, ["MODIFIED"]), ({}, ["DELETED"]), ({"a": 1, "b": 8}, ["ADDED"])],
)
def test_a_relist_is_a_gap_only_if_something_changed(relisted, missed):
    client, changes, gaps = ExpiringOnce(listing(2, a=1), listing(9, **relisted)), [], []

    watch = Watch(
        client, kinds.POD, "ns", lambda _, how, __: changes.append(how), lambda _, why: gaps.append(why)
    )
    assert client.resumed.wait(30)
    watch.stop()

    assert changes == ["ADDED", *missed]
    assert len(gaps) == len(missed)
