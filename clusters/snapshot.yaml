# All that is kept of a snapshot's objects. Anything else, such as a Secret, an environment value or a command, is
# dropped on reading. The notation is that of stored-fields.yaml.
metadata: {name: true, namespace: true, labels: true, creationTimestamp: true, deletionTimestamp: true,
           ownerReferences: {kind: true, name: true, controller: true},
           annotations: {
             pv.kubernetes.io/bind-completed: true, pv.kubernetes.io/bound-by-controller: true,
             volume.kubernetes.io/selected-node: true, volume.beta.kubernetes.io/storage-class: true,
             storage.alpha.kubernetes.io/migrated-plugins: true, storageclass.kubernetes.io/is-default-class: true,
             csi.volume.kubernetes.io/nodeid: true}}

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
  # These two are looked for at any depth of any kind that is not listed below.
  pod_template: {metadata: {labels: true}, spec: *pod}
  claim_template: {metadata: {name: true}, spec: *claim}

groups: ["", apps, batch, node.k8s.io, storage.k8s.io]
# With `kinds`, these two lists are all kinds of those groups. So a misspelt one is not quietly left out.
controller_kinds: [CronJob, DaemonSet, Deployment, Job, PodTemplate, ReplicaSet, ReplicationController, StatefulSet]
ignored_kinds: [ComponentStatus, ConfigMap, ControllerRevision, Endpoints, Event, LimitRange, ResourceQuota, Secret,
                Service, ServiceAccount, VolumeAttributesClass]

# API groups, and kinds as Kind.group, that make no pods of the user's. Among manifests, any other kind with no pod
# template may be a workload that an operator runs, and is reported as not read.
without_pods:
  # Kubernetes itself
  - admissionregistration.k8s.io
  - apiextensions.k8s.io
  - apiregistration.k8s.io
  - autoscaling
  - certificates.k8s.io
  - coordination.k8s.io
  - discovery.k8s.io
  - events.k8s.io
  - flowcontrol.apiserver.k8s.io
  - networking.k8s.io
  - policy
  - rbac.authorization.k8s.io
  - resource.k8s.io
  - scheduling.k8s.io
  # Common add-ons
  - autoscaling.k8s.io
  - cert-manager.io
  - external-secrets.io
  - kyverno.io
  - networking.istio.io
  - security.istio.io
  - snapshot.storage.k8s.io
  - traefik.io
  - CiliumNetworkPolicy.cilium.io
  - GRPCRoute.gateway.networking.k8s.io
  - HTTPRoute.gateway.networking.k8s.io
  - PodMonitor.monitoring.coreos.com
  - PrometheusRule.monitoring.coreos.com
  - ReferenceGrant.gateway.networking.k8s.io
  - ScaledObject.keda.sh
  - SealedSecret.bitnami.com
  - ServiceMonitor.monitoring.coreos.com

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
