# For `conformance qualify --accepted`. Copy each id from qualification.html, and say why it does not block you.
schema: 1
accepted:
  - id: score.pod-level-requests-of-pod
    reason: No workload of ours has pod-level requests.
