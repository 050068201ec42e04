"""The cases that a useless scheduler does not turn red, each with the reason why that is right."""

from tests.controls.control import because
from tests.controls.table import gathered

REFUSES, FIRST_NODE = "RefusesEveryPod", "BindsToFirstNode"

WITHOUT_SCHEDULER = {
    **gathered("WITHOUT_SCHEDULER"),
    **because(
        "It is about what the API server stores or refuses, and waits for no verdict of the scheduler.",
        "nomination.cleared-on-hand-binding[clearing=off]",
        "nomination.cleared-on-hand-binding[clearing=on]",
        "nomination.refused-on-bound-pod[clearing=off]",
        "nomination.refused-on-bound-pod[clearing=on]",
        "placement.label-keys-merged-into-selector",
    ),
    **because(
        "It is about the attach/detach controller, and its pods are created with their node.",
        "attachment.detach-goes-on-after-crash",
        "attachment.detach-waits-for-unmount",
        "attachment.failed-detach-stays-unlisted",
        "attachment.late-volume-is-attached[news=late]",
        "attachment.late-volume-is-attached[news=prompt]",
        "attachment.missed-deletion-detaches",
        "attachment.move-waits-for-detach-across-restart",
        "attachment.move-waits-for-failed-detach",
        "attachment.move-waits-for-slow-detach",
        "attachment.orphan-removed-after-opt-out",
        "attachment.orphan-removed-after-restart",
        "attachment.out-of-service-node-is-detached",
        "attachment.skipped-when-not-required",
        "attachment.unlisted-before-detach",
    ),
}

NOT_RED = {
    REFUSES: WITHOUT_SCHEDULER,
    FIRST_NODE: {
        **WITHOUT_SCHEDULER,
        **gathered("ON_FIRST_NODE"),
        **because(
            "It is about the attach/detach controller, and the first node is its only one.",
            "attachment.failed-attach-is-retried",
            "attachment.failed-detach-needs-fresh-attach",
            "attachment.listed-only-once-attached",
        ),
        **because(
            "It asks only that a pod which fits anywhere is bound without a nomination.",
            "nomination.not-published-without-prebind[gate=off,volumes=bound]",
            "nomination.not-published-without-prebind[gate=off,volumes=none]",
            "nomination.not-published-without-prebind[gate=on,volumes=bound]",
            "nomination.not-published-without-prebind[gate=on,volumes=none]",
        ),
    },
}
