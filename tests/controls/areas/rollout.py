from conformance import Drainer
from tests.controls.control import drained_by

CONTROLS = {
    "rollout.contrast[drainer=kubectl]": drained_by(
        Drainer.REFERENCE, "to trip checker pile-up, but it held"
    ),
    "rollout.slow-detach[volumes=6]": drained_by(Drainer.KUBECTL, "(checker pile-up)"),
    "rollout.nodes-side-by-side[surge=2,unavailable=0]": drained_by(Drainer.KUBECTL, "(checker pile-up)"),
    "rollout.rate-limited-storage": drained_by(Drainer.KUBECTL, "(checker retries)"),
    "rollout.failing-detach": drained_by(Drainer.FIRST_ABSENCE, "(checker detaches-in-flight)"),
    "rollout.flapping-volume": drained_by(Drainer.FIRST_ABSENCE, "(checker detaches-in-flight)"),
    "rollout.stuck-detach": drained_by(Drainer.FIRST_ABSENCE, "(checker detached-before-removal)"),
    "rollout.attach-outage": drained_by(Drainer.FIRST_ABSENCE, "(checker pile-up)"),
}
