from tests.controls.control import INSISTS, at_small_scale

CONTROLS = {
    "scale.fill[pods=200,tracking=on]": INSISTS,
    "scale.fill[pods=200,tracking=off]": at_small_scale(
        "InsistsOn n1", "at least 25 of 40 pods to be bound, but 20 were", pods=40
    ),
    "scale.fill[pods=1000,tracking=off]": at_small_scale(
        "AbandonsPodsRejectedBy n1", "to be tried again and again, but 10 had no rejection"
    ),
    "scale.churn[pods=600]": INSISTS,
    "scale.no-volumes[pods=200]": at_small_scale(
        "Sees Node.spec.unschedulable true", "every pod that has room to be bound, but 0 of 20 were"
    ),
    "scale.nomination-writes[pods=200]": at_small_scale("NominatesEveryPod", "'pods/status': 1.0"),
    "scale.nomination-cost[pods=500]": at_small_scale("NominatesEveryPod", "but 20 were patched"),
    "scale.gate-cost[flipped=kube-scheduler:NominatedNodeNameForExpectation,pods=100]": at_small_scale(
        "BindsSlowlyWith NominatedNodeNameForExpectation 50", "to slow scheduling by less than 20 %", pods=5
    ),
    "scale.volume-binding-cost[pods=300]": at_small_scale(
        "WithoutPreFilter VolumeBinding", "VolumeBinding to skip pods without claims, but it ran on"
    ),
}
