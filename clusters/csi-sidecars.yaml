# The flags of the programs around a real CSI driver.

# One external-provisioner runs beside the driver on each node.
csi-provisioner:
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

# One external-attacher serves all nodes. It keeps its default backoff.
csi-attacher:
  - -v=4
  # A held call is to wait, and must not keep the attacher from other volumes.
  - --timeout=1h
  - --worker-threads=100
  - --kube-api-qps=100
  - --kube-api-burst=100

# The host-path driver, where it stands for disks that attach to any node.
attaching_plugin: [-v=4, --enable-attach, --enable-topology=false]
