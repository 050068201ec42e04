from conformance.api.manifests import merged
from conformance.history.skew import worst_spread
from tests.support.histories import pod

WEB = {"app": "web"}
ZONES = {"a": "zone-a", "b": "zone-b"}


def web(name, on, how="MODIFIED", **metadata):
    return merged(pod(name, on, how=how), {"object": {"metadata": {"labels": WEB, **metadata}}})


def is_web(pod):
    return WEB.items() <= (pod["metadata"].get("labels") or {}).items()


def test_a_passing_imbalance_is_found():
    history = [web("p", "a"), web("q", "a"), web("r", "b"), web("q", "a", "DELETED")]

    worst = worst_spread(history, is_web, ZONES)

    assert (worst.skew, worst.pods_by_zone) == (2, {"zone-a": 2, "zone-b": 0})


def test_terminating_unbound_and_foreign_pods_do_not_count():
    history = [
        web("p", "a"),
        web("p", "a", deletionTimestamp="now"),
        web("q", "a"),
        web("r", None),
        pod("s", "a"),
    ]

    assert worst_spread(history, is_web, ZONES).skew == 1
