# All that is kept of a snapshot's objects. Anything else, such as a Secret, an environment value or a command, is
# dropped on reading. `true` keeps a field whole; a map applies to each item of a list.
metadata: {name: true, namespace: true, labels: true, creationTimestamp: true, deletionTimestamp: true,
           ownerReferences: {kind: true, name: true, controller: true}}
annotations: [pv.kubernetes.io/bind-completed, pv.kubernetes.io/bound-by-controller,
              volume.kubernetes.io/selected-node, volume.beta.kubernetes.io/storage-class,
              storage.alpha.kubernetes.io/migrated-plugins, storageclass.kubernetes.io/is-default-class]

parts:
  # Volumes that conflict, or count against a limit.
  disks: &disks
    awsElasticBlockStore: true
    azureDisk: true
    gcePersistentDisk: true
    portworxVolume: true
    vsphereVolume: true
    cinder: {volumeID: true, readOnly: true}
    iscsi: {targetPortal: true, iqn: true, lun: true, readOnly: true}
    rbd: {monitors: true, pool: true, image: true, readOnly: true}
  claim: &claim
    {accessModes: true, resources: true, selector: true, storageClassName: true, volumeMode: true, volumeName: true,
     volumeAttributesClassName: true}
  container: &container
    {name: true, ports: true, restartPolicy: true, resources: {requests: true, limits: true}}
  pod: &pod
    containers: *container
    initContainers: *container
    resources: {requests: true, limits: true}
    volumes:
      <<: *disks
      name: true
      persistentVolumeClaim: true
      ephemeral: {volumeClaimTemplate: {spec: *claim}}
    resourceClaims: {name: true}
    affinity: true
    hostNetwork: true
    nodeName: true
    nodeSelector: true
    os: true
    overhead: true
    runtimeClassName: true
    tolerations: true
    topologySpreadConstraints: true
  workload: &workload
    spec:
      template: {metadata: {labels: true}, spec: *pod}
      volumeClaimTemplates: {metadata: {name: true}, spec: *claim}

groups: ["", apps, batch, node.k8s.io, storage.k8s.io]
# With those below, all kinds of these groups. So a misspelt one is an error, and is not quietly left out.
ignored_kinds: [ComponentStatus, ConfigMap, ControllerRevision, Endpoints, Event, LimitRange, PodTemplate,
                ReplicationController, ResourceQuota, Secret, Service, ServiceAccount, VolumeAttributesClass]
# Those with a template are only read, and not loaded.
kinds:
  Namespace: {}
  RuntimeClass: {handler: true, overhead: true, scheduling: true}
  Node:
    spec: {taints: true, unschedulable: true}
    status: {allocatable: true, capacity: true, declaredFeatures: true}
  CSINode: {spec: true}
  CSIDriver: {spec: {attachRequired: true, storageCapacity: true, preventPodSchedulingIfMissing: true}}
  StorageClass: {provisioner: true, volumeBindingMode: true, allowedTopologies: true}
  CSIStorageCapacity: {storageClassName: true, nodeTopology: true, capacity: true, maximumVolumeSize: true}
  PersistentVolume:
    spec:
      <<: *disks
      csi: {driver: true, volumeHandle: true}
      claimRef: {namespace: true, name: true}
      accessModes: true
      capacity: true
      nodeAffinity: true
      storageClassName: true
      volumeAttributesClassName: true
      volumeMode: true
    status: {phase: true}
  PersistentVolumeClaim: {spec: *claim}
  VolumeAttachment: {spec: {attacher: true, nodeName: true, source: {persistentVolumeName: true}}}
  Pod: {spec: *pod, status: {phase: true}}
  Deployment: *workload
  ReplicaSet: *workload
  StatefulSet: *workload
  DaemonSet: *workload
  Job: *workload
  CronJob: {spec: {jobTemplate: *workload}}
