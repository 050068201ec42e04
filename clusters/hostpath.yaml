# csi-driver-host-path and external-provisioner, a pair on each node. Sockets and names are added per pair.
# A CSIDriver opts all of its classes in to capacity tracking or none, so there are two drivers.
drivers:
  publishing.hostpath.conformance.test:
    - --enable-capacity
    - --capacity-ownerref-level=-1
    # This is how it learns that a scenario has changed a pool.
    - --capacity-poll-interval=200ms
    - --kube-api-capacity-qps=100
    - --kube-api-capacity-burst=100
  silent.hostpath.conformance.test: []

# Each storage of a world takes one of a driver's pools. Volumes are folders, so sizes are only numbers.
pools: 4
pool_bytes: 1125899906842624

hostpathplugin:
  - -v=4
csi-provisioner:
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
