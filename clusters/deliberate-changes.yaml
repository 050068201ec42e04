# What a release does otherwise on purpose, so that `explore --against` can tell it from a regression.
# docs/generated/formats.md gives the format. A difference that a bug or its fix makes is in
# known-defects.yaml.
schema: 1
changes:
  - scenario: score.init-image-draws-pod
    summary: The images of init containers and sidecars count in a node's score
    since: 1.30.0
    upstream: https://github.com/kubernetes/kubernetes/pull/123366
    found_as: differs.best
    traits: [node.has_image, question.init_cpu or question.sidecar_cpu]

  - scenario: filter.affinity-label-keys
    summary: Pod affinity takes matchLabelKeys and mismatchLabelKeys by default
    since: 1.31.0
    upstream: https://github.com/kubernetes/enhancements/issues/3633
    found_as: differs.*
    gate: MatchLabelKeysInPodAffinity
    traits: "*.label_keys"

  - scenario: filter.refusal-names-node-affinity
    summary: A refusal gives a reason for the nodes that were ruled out before the filters
    since: 1.32.0
    upstream: https://github.com/kubernetes/kubernetes/pull/126022
    found_as: differs.reasons
    traits: question.node_terms=name In *

  - scenario: filter.resizing-pod-counts-at-its-larger-size
    summary: Pods can be resized by default
    since: 1.33.0
    upstream: https://github.com/kubernetes/enhancements/issues/1287
    found_as: differs.*
    gate: InPlacePodVerticalScaling
    traits: pod.resized

  - scenario: filter.pod-level-requests-are-counted
    summary: Pod-level requests count by default
    since: 1.34.0
    upstream: https://github.com/kubernetes/enhancements/issues/2837
    found_as: differs.*
    gate: PodLevelResources
    traits: "*.pod_cpu"

  - scenario: topology.bound-pod-gets-zone-label
    summary: A bound pod gets its node's zone label, so preemption no longer takes it for one with no labels
    since: 1.35.0
    upstream: https://github.com/kubernetes/enhancements/issues/4742
    found_as: [differs.victims, differs.breaches, differs.nominee]
    gate: PodTopologyLabelsAdmission
    traits: budget.operator

  - scenario: score.balance-judges-change
    summary: BalancedAllocation scores how a pod changes a node's balance, and not the balance that results
    since: 1.36.0
    upstream: https://github.com/kubernetes/kubernetes/pull/135573
    found_as: differs.best
    traits: question.*cpu or question.memory

  - scenario: devices.tainted-device-is-avoided
    summary: A device that its driver has tainted is no longer allocated, unless the claim tolerates that
    since: 1.36.0
    upstream: https://github.com/kubernetes/enhancements/issues/5055
    found_as: differs.*
    gate: DRADeviceTaints
    traits: [slice.tainted, question.device_claims]

  # These explain findings of the cost step.
  - scenario: scale.nomination-writes
    summary: A pod that waits in PreBind for volumes or devices is nominated, which takes one more write
    since: 1.35.0
    upstream: https://github.com/kubernetes/enhancements/issues/5278
    gate: NominatedNodeNameForExpectation
    found_as: cost.*:kube-scheduler:requests:PATCH:pods/status
    up_to: 1.1

  - scenario: scale.no-volumes
    summary: Contextual logging is on by default, and the scheduler makes a logger for each node that it filters
    since: 1.30.0
    upstream: https://github.com/kubernetes/enhancements/issues/3077
    gate: ContextualLogging
    found_as: cost.*:kube-scheduler:allocations
    up_to: 35

  - scenario: placement.local-volume-follows-hostname-label
    summary: >-
      A pod with a local volume is filtered against every node again, since the shortcut to one node took a
      hostname label for a node's name
    since: [1.29.11, 1.30.7, 1.31.3]
    upstream: https://github.com/kubernetes/kubernetes/pull/127584
    found_as: cost.bound-volumes:kube-scheduler:allocations
    up_to: 550

  - scenario: placement.local-volume-follows-hostname-label
    summary: Filtering every node for a pod with a local volume takes more CPU
    since: [1.29.11, 1.30.7, 1.31.3]
    upstream: https://github.com/kubernetes/kubernetes/pull/127584
    found_as: cost.bound-volumes:kube-scheduler:cpu
    up_to: 80

  - scenario: filter.unrelated-change-wakes-nobody
    summary: Any change of a node wakes the pods that wait to spread, unless SchedulerQueueingHints is on
    since: 1.31.0
    upstream: https://github.com/kubernetes/kubernetes/pull/122195
    found_as:
      - cost.backlog-spread:kube-scheduler:attempts
      - cost.backlog-spread:kube-scheduler:allocations
      - cost.backlog-spread:kube-scheduler:cpu
    up_to: 60

  - scenario: volumes.unused-condition-follows-pods
    summary: A claim gets the condition Unused whenever it has no pod, which takes writes and lists of pods
    since: 1.37.0
    upstream: https://github.com/kubernetes/enhancements/issues/5541
    gate: PersistentVolumeClaimUnusedSinceTime
    found_as:
      - cost.*:kube-controller-manager:requests:UPDATE:persistentvolumeclaims/status
      - cost.*:kube-controller-manager:requests:LIST:pods
    up_to: 3.1

  - scenario: volumes.unused-condition-follows-pods
    summary: The requests for the condition Unused cost the controller manager and the API server more
    since: 1.37.0
    upstream: https://github.com/kubernetes/enhancements/issues/5541
    gate: PersistentVolumeClaimUnusedSinceTime
    found_as:
      - cost.bound-volumes:kube-controller-manager:allocations
      - cost.bound-volumes:kube-controller-manager:cpu
      - cost.bound-volumes:kube-apiserver:allocations
      - cost.bound-volumes:kube-apiserver:cpu
    up_to: 60
