"""The scenario that --flip-gate adds to every selection."""

from conformance import NOMINATE, Component, Kubelets, Traffic, World, scenario


@scenario(
    "lifecycle.gate-flip",
    profile="lifecycle",
    flips=NOMINATE,
    controllers=["daemonset"],
    needs=Traffic.NEEDS,
    slow=True,
)
def test_gate_goes_on_off_on(world: World, flipped: str) -> None:
    """Waiting pods and volumes all finish while a gate goes off and on again, one component at a time."""
    traffic = Traffic(world)
    every: list[Component | Kubelets] = [*world.control_plane, world.kubelets]
    components = [each for each in every if each.takes(flipped)]

    with traffic.in_flight():
        # The API server has a feature first and loses it last.
        for on, order in ((False, components[::-1]), (True, components)):
            for component in order:
                with traffic.in_flight():
                    component.restart(gates={flipped: on})
