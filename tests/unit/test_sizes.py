import pytest

from conformance import Row
from conformance.base.errors import UsageError
from conformance.plugin.config import RunConfig

ROWS = [Row(10, 200, "5Gi"), Row(100, 10_000)]


def rows(is_driver_real=False, **given):
    storage = {"storage": "hostpath", "csi_bin_dir": "."} if is_driver_real else {}
    return RunConfig.from_options(given | storage).rows.applied_to(ROWS)


@pytest.mark.parametrize(
    ("given", "row"),
    [
        ({"scale_nodes": "3"}, Row(3, 300)),
        ({"scale_pods": "2,000"}, Row(20, 2000)),
        ({"scale_pods": " 150 "}, Row(2, 150)),
        ({"scale_volume_size": "25 GiB"}, Row(10, 40, "25Gi")),
        ({"scale_nodes": "4", "scale_pods": "16"}, Row(4, 16, "25600Mi")),
        ({"scale_pods": "7", "scale_volume_size": "50Gi"}, Row(4, 7, "50Gi")),
    ],
)
def test_missing_sizes_fill_the_cluster(given, row):
    assert rows(**given) == [row]


def test_other_options_keep_the_rows():
    changed = rows(scale_claims="ephemeral", capacity_delay="2s", capacity_qps="0.5")

    assert changed == [Row(10, 200, "5Gi", True, 2, 0.5), Row(100, 10_000, "1Gi", True, 2, 0.5)]
    assert changed[0].staleness_s == 22
    assert rows() == ROWS


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"scale_nodes": "0"}, "from 1 to 5000"),
        ({"scale_pods": "1.5"}, "not a whole number"),
        ({"scale_pods": "1,5"}, "not a whole number"),
        ({"scale_nodes": "5000"}, "That makes 500000 pods"),
        ({"scale_volume_size": "5"}, "Write one like 5Gi"),
        ({"scale_volume_size": "101Gi"}, "from 1Mi to 100Gi"),
        ({"capacity_delay": "nan"}, "from 0 to 600"),
        ({"capacity_qps": "0"}, "from 0.01"),
        ({"capacity_qps": "5", "is_driver_real": True}, "use --storage scripted"),
    ],
)
def test_bad_sizes(given, says):
    with pytest.raises(UsageError, match=says):
        rows(**given)
