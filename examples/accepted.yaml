# For `conformance qualify --accepted`. Copy each id from qualification.html, and say why it does not block you.
schema: 1
accepted:
  - id: preemption.gated-preemptor-is-retried
    reason: We alert on Pending pods, and restart kube-scheduler if a preemptor is stuck.
