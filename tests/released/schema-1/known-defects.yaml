schema: 1
defects:
  - scenario: acme.*
    summary: Our scheduler build rounds capacity down
    affected:
      - {from: 1.34.0, fixed: 1.34.5}
      - 1.33
    upstream: https://issues.example.com/123
    fails:
      - Expected pod * to be accepted by node-2, but it was refused
      - Expected pod witness-* to be bound, but after 20.0 s
    intermittent: true
    found_as: stranded.capacity.*
  - scenario: autoscaling.from-zero[storage=zonal]
    program: cluster-autoscaler
    affected: all
    upstream: unreported
    fails: Expected a scale-up for pod *, but there was none
