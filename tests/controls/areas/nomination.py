from tests.controls.control import GATE_OFF, NOT_REFUSED, STALLED, Control, of_release

CONTROLS = {
    "nomination.published-during-prebind[gate=on]": Control("LosesNominations", "to be nominated to"),
    "nomination.not-published-without-prebind[gate=on,volumes=none]": Control(
        "NominatesEveryPod", "the nomination of pod pod-1 to have been never set, but"
    ),
    "nomination.published-for-device-claim[gate=on]": Control("LosesNominations", "to be nominated to"),
    "nomination.kept-after-rejection": Control("ClearsNominationOnFailure", "to be selected for"),
    "nomination.cleared-after-rejection": of_release("to clear its nomination, but it still named"),
    "nomination.cleared-on-binding[clearing=off,gate=on]": Control(
        "Fault", "then cleared, but", told=GATE_OFF
    ),
    "nomination.cleared-on-hand-binding[clearing=off]": Control("Fault", "then cleared, but", told=GATE_OFF),
    "nomination.refused-on-bound-pod[clearing=off]": Control("Fault", "but it accepted", told=GATE_OFF),
    "nomination.outsider-beats-scoring[gate=off]": Control(
        "BlindTo Pod.status.nominatedNodeName", "to be bound to node-1, but it was bound to node-2"
    ),
    "nomination.unusable-node-is-passed-over[gate=off,node=full]": Control(
        "Without NodeResourcesFit", "invariant nodes-not-overcommitted"
    ),
    "nomination.cleared-when-nothing-fits[gate=off]": Control("LosesNominations", "then cleared, but"),
    "nomination.kept-when-pod-may-not-preempt[gate=off]": Control(
        "BlindTo Pod.spec.preemptionPolicy", "but it was node-1, then cleared"
    ),
    "nomination.preemptor-keeps-room[gate=off,rival=lower]": Control("InvertsPriorities", NOT_REFUSED),
    "nomination.preemptor-yields-room[gate=off]": Control("InvertsPriorities", "rival to be bound to node-1"),
    "nomination.restart-resumes-on-same-node[gate=off]": Control("BlindToOthersSelections", "to be bound to"),
    "nomination.restart-keeps-room[gate=on]": Control(
        "BlindTo Pod.status.nominatedNodeName", f"rival {NOT_REFUSED} bound"
    ),
    "nomination.listed-pod-keeps-room[gate=on]": Control(
        "BlindTo Pod.status.nominatedNodeName", f"rival {NOT_REFUSED} bound"
    ),
    "nomination.off-by-default": Control(
        "Fault", "never set, but", gates={"NominatedNodeNameForExpectation": True}
    ),
    "nomination.on-by-default": of_release("to be nominated to"),
    "nomination.gated-pod-keeps-room": of_release(f"rival {NOT_REFUSED} bound"),
    "nomination.overtaken-preemptor-is-cleared": Control("KeepsNominations", "to lose its nomination"),
    "nomination.deleted-preemptor-frees-room": Control("BlindToDeletions", STALLED),
    "nomination.deleted-preemptor-lifts-anti-affinity": of_release(STALLED),
    "nomination.preemptor-bound-elsewhere-frees-room": Control("BlindToBindingOf preemptor", STALLED),
    "nomination.relabelled-preemptor-wakes-pod": of_release(STALLED),
    "nomination.terminating-preemptor-frees-room": of_release(STALLED),
}
