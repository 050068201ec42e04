schema: 1
accepted:
  - id: score.pod-level-requests-of-pod
    reason: No workload of ours has pod-level requests.
  - {id: "devices.*", reason: We have no devices.}
