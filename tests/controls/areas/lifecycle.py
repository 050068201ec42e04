from tests.controls.control import ALWAYS_CLEARS, Control, of_release

LAST_WITH_PERMIT = "1.37.2"

ON_KIND = {
    # These releases replace the pods of every StatefulSet that 1.33 has made.
    "lifecycle.kubeadm-upgrade": of_release("never to be replaced", "1.34.0"),
}
CONTROLS = {
    "lifecycle.graceful-restart": Control("BindsOnSigterm", "pod in-prebind-1a never to be bound"),
    "lifecycle.nomination-gate-flip[clearing=on]": Control(
        "LosesNominations", "second to be nominated", from_stop=1
    ),
    "lifecycle.clearing-gate-flip[gate=on]": Control(
        ALWAYS_CLEARS, "the nomination of pod second to have been"
    ),
    "lifecycle.every-gate-combination": Control(ALWAYS_CLEARS, "the nomination of pod pod-3 to have been"),
    "lifecycle.gate-flip[flipped=kube-scheduler:NominatedNodeNameForExpectation]": Control(
        "Without VolumeBinding VolumeZone", "pod in-prebind-2a never to be bound", from_stop=1
    ),
    "lifecycle.upgrade-downgrade-upgrade": Control(
        "Without VolumeBinding VolumeZone", "pod in-prebind-4a never to be bound", from_stop=1
    ),
    "lifecycle.upgrade-through-emulation": Control(
        "Without NodePorts", "preemptor-1 never to be bound", from_stop=1
    ),
    "lifecycle.version-skew[older=both]": Control(
        "BindsThroughRemovedApi", "to be bound, but it was unbound", "previous_scheduler"
    ),
    # The server that is upgraded last no longer serves a kind.
    "lifecycle.api-servers-upgraded-in-turn": Control(
        "WithFlag --runtime-config=storage.k8s.io/v1/csidrivers=false",
        "were lost, such as CSIDriver",
        "api_server",
        from_stop=2,
    ),
    "lifecycle.rollback-keeps-stateful-set": Control(
        "HasNewPodDefault StatefulSet",
        "set-1-0 never to be replaced",
        "controller_manager",
        from_stop=2,
    ),
    "lifecycle.etcd-restart": Control(
        "LosesStored storageclasses", "were lost, such as StorageClass", "etcd", from_stop=1
    ),
    "lifecycle.alpha-nominations-meet-beta": of_release("the nomination of pod stale to have been"),
    "lifecycle.scheduler-failover[gate=on]": Control("ElectsNobody", "the standby to try no pod"),
    "lifecycle.api-server-restart[gate=on]": Control("BindsTwice", "the scheduler sent (1, 1, 2)"),
    "lifecycle.nominated-at-permit": Control(
        "BlindTo Pod.status.nominatedNodeName",
        "but it was node-1, then node-2",
        from_stop=1,
        release=LAST_WITH_PERMIT,
    ),
    "lifecycle.nominated-at-permit-before-allocation": Control(
        "Without GangScheduling", "never to be allocated", release=LAST_WITH_PERMIT
    ),
}
