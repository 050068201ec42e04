# csi-driver-host-path, which --storage hostpath starts. docs/generated/formats.md has the format.
schema: 1
name: hostpath.conformance.test
command:
  - hostpathplugin
  - -v=4
  - --drivername={driver}
  - --nodeid={node}
  - --endpoint=unix://{socket}
  - --statedir={state}
  - --enable-controller-modify-volume
  # Volumes are folders, so sizes are only numbers.
  - --max-volume-size=1125899906842624
  - --capacity=pool-1=1125899906842624
  - --capacity=pool-2=1125899906842624
  - --capacity=pool-3=1125899906842624
  - --capacity=pool-4=1125899906842624
topology_key: topology.hostpath.csi/node
abilities: [capacity, MODIFY_VOLUME, Block, ReadOnlyMany, ReadWriteMany, ReadWriteOncePod]
# Each call of `world.storage()` takes one pool. Any further StorageClass gets the fake provisioner.
pools:
  parameter: kind
  names: [pool-1, pool-2, pool-3, pool-4]
  bytes: 1125899906842624
