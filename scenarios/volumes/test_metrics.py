"""What the controller manager's metrics say of claims and volumes."""

from conformance import Ability, World, scenario

MADE_UP = [Ability.INSTALL_DRIVER]


def expect_count(world: World, metric: str, label: str, wanted: int) -> None:
    lines = world.controller_manager.metrics().splitlines()
    count = sum(int(each.split()[-1]) for each in lines if each.startswith(f"{metric}{{") and label in each)
    world.expect(count == wanted, f"{metric} to count {wanted} with {label}", f"it counted {count}")


@scenario("volumes.metrics-count-by-phase", needs=MADE_UP)
def test_bound_and_unbound_are_told_apart(world: World) -> None:
    """Bound and unbound volumes are counted by class, and bound claims by namespace."""
    storage = world.static_storage(immediate=True)
    storage.bound_claim()
    for _ in range(2):
        storage.volume("1Gi")
    storage.claim("2Gi")
    world.wait_seen_by_volume_controller()

    of_class, in_namespace = f'storage_class="{storage.name}"', f'namespace="{world.namespace}"'
    expect_count(world, "pv_collector_bound_pv_count", of_class, 1)
    expect_count(world, "pv_collector_unbound_pv_count", of_class, 2)
    expect_count(world, "pv_collector_bound_pvc_count", in_namespace, 1)


@scenario(
    "volumes.metrics-name-csi-driver",
    needs=MADE_UP,
    upstream=["https://github.com/kubernetes/kubernetes/pull/139356"],
)
def test_csi_volume_has_a_plugin(world: World) -> None:
    """The total of volumes counts a CSI volume under its driver."""
    storage = world.static_storage(immediate=True)
    storage.volume()

    expect_count(world, "pv_collector_total_pv_count", f'plugin_name="kubernetes.io/csi:{storage.driver}"', 1)
