# The flags of external-provisioner, of which one runs beside a real driver on each node.
always:
  - -v=3
  - --node-deployment
  - --strict-topology
  - --immediate-topology=false
  # The nodes race for an Immediate claim, by default after 20 s.
  - --node-deployment-base-delay=200ms
  - --node-deployment-max-delay=2s
  # A held call is to wait, and not to be retried.
  - --timeout=1h
  - --retry-interval-max=5s
  - --kube-api-qps=100
  - --kube-api-burst=100

publishing:
  - --enable-capacity
  - --capacity-ownerref-level=-1
  - --kube-api-capacity-qps=100
  - --kube-api-capacity-burst=100

# This is how it learns that a scenario has changed a pool. The room on a real disk would never keep still.
publishing_pools:
  - --capacity-poll-interval=200ms
