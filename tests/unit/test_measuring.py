import io

import pytest
from rich.console import Console

from conformance.api import kinds, manifests, objects
from conformance.api.metrics import Samples
from conformance.profiles.scale.meter import ScaleStats
from conformance.render.terminal import Terminal


def select(tally, t, node, claim="c", size="5"):
    item = manifests.claim(claim, "class", size)
    item["metadata"]["annotations"] = {objects.SELECTED_NODE: node} if node else {}
    tally.on_change(t, kinds.CLAIM, item)


def offer(tally, t, size):
    item = {"metadata": {"name": "x"}, "nodeTopology": {"matchLabels": {"at": "a"}}, "capacity": size}
    tally.on_change(t, kinds.CAPACITY, item)


def test_a_rejection_is_a_selection_taken_back():
    tally = ScaleStats()
    for t, node in enumerate([None, "a", "a", None, None, "b"]):
        select(tally, t, node)

    assert tally.rejected_at == [3]


@pytest.mark.parametrize(
    ("offers", "stale_s"),
    [
        ({0: "9", 15: "4"}, []),
        ({0: "9", 5: "4"}, [15]),
        ({0: "9", 5: "4", 18: "0"}, [15]),
        ({0: "4", 12: "5", 15: "0"}, []),
        ({0: "9", 21: "0"}, []),
        ({}, []),
    ],
)
def test_a_rejection_is_needless_once_the_lack_of_room_is_old_news(offers, stale_s):
    tally = ScaleStats()
    for t, size in offers.items():
        offer(tally, t, size)
    select(tally, 20, "a")
    select(tally, 30, None)

    assert [since for _, since in tally.needless_rejections(10)] == stale_s


def test_a_pod_is_counted_once():
    tally = ScaleStats()
    for t, node in ((1, None), (2, None), (4, "a"), (5, "a")):
        tally.on_change(t, kinds.POD, {"metadata": {"name": "p"}, "spec": {"nodeName": node}})

    assert (tally.bound_at, tally.latencies_s) == ([4], [3])


def histogram(*counts):
    lines = [
        f'wait_bucket{{verb="{verb}",le="{bound}"}} {count}'
        for verb in ("GET", "PUT")
        for bound, count in zip(("1", "3", "+Inf"), counts, strict=True)
    ]
    return Samples.read(
        "\n".join(["# HELP wait_bucket x", 'wait_bucket_too{le="1"} 7', *lines]), "wait_bucket"
    )


def test_quantiles_between_two_readings():
    between = histogram(15, 19, 20) - histogram(10, 10, 10)

    assert between.total(verb="GET", le="+Inf") == 10
    assert [between.quantile(share) for share in (0.25, 0.7, 0.99)] == pytest.approx([0.5, 2, 3])
    assert histogram(0, 0, 0).quantile(0.5) == 0


def test_time_left_goes_by_the_recent_rate():
    screen, now = io.StringIO(), 0
    terminal = Terminal(Console(file=screen, get_time=lambda: now, width=200))

    for now, done in ((0, 0), (5, 1000), (15, 1100), (25, 1200), (35, 1300)):  # noqa: B007 - the clock reads it
        terminal.progress("a.b", done, 2000)

    assert screen.getvalue() == "a.b: 1300/2000 bound, 10.0 pods/s, 0:01:10 left\n"
