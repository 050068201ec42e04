# All that is kept of a snapshot's objects. Anything else, such as a Secret, an environment value or a command, is
# dropped on reading, and `conformance snapshot` never writes it.
# The notation is that of stored-fields.yaml.
#
# Names, labels, disk ids and the context's name are kept, and some clouds put an account's id in those.
# Pod groups, DeviceTaintRules and ResourceQuotas are not kept, so a rehearsal does not enforce them.
metadata: {name: true, namespace: true, labels: true, creationTimestamp: true, deletionTimestamp: true,
           ownerReferences: {apiVersion: true, kind: true, name: true, controller: true},
           annotations: {
             pv.kubernetes.io/bind-completed: true, pv.kubernetes.io/bound-by-controller: true,
             volume.kubernetes.io/selected-node: true, volume.beta.kubernetes.io/storage-class: true,
             storage.alpha.kubernetes.io/migrated-plugins: true, storageclass.kubernetes.io/is-default-class: true,
             csi.volume.kubernetes.io/nodeid: true, deployment.kubernetes.io/revision: true,
             resource.kubernetes.io/pod-claim-name: true, resource.kubernetes.io/extended-resource-claim: true,
             storageclass.beta.kubernetes.io/is-default-class: true,
             controller.kubernetes.io/pod-deletion-cost: true}}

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
    {name: true, ports: true, restartPolicy: true, restartPolicyRules: true, securityContext: {seLinuxOptions: true},
     resources: {requests: true, limits: true}}
  # After a resize in place, the scheduler counts the larger of these and the spec's requests.
  container_status: &container_status
    {name: true, allocatedResources: true, resources: {requests: true, limits: true}}
  # Only a device's driver reads its `config`.
  devices: &devices {"*": true, config: false}
  pod: &pod
    containers: *container
    initContainers: *container
    resources: {requests: true, limits: true}
    volumes:
      <<: *disks
      name: true
      persistentVolumeClaim: true
      # `kubectl drain` refuses a pod that has one, unless it may delete the data.
      emptyDir: {}
      ephemeral: {volumeClaimTemplate: {spec: *claim}}
      image: {pullPolicy: true}
      # `kubectl drain` asks whether a pod has one.
      emptyDir: {}
    resourceClaims: true
    affinity: true
    hostNetwork: true
    hostUsers: true
    nodeName: true
    nodeSelector: true
    os: true
    overhead: true
    preemptionPolicy: true
    priority: true
    priorityClassName: true
    restartPolicy: true
    runtimeClassName: true
    schedulerName: true
    schedulingGates: true
    schedulingGroup: true
    securityContext: {seLinuxOptions: true}
    tolerations: true
    topologySpreadConstraints: true
    workloadRef: true
  # These two are looked for at any depth of any kind that is not listed below.
  pod_template: &pod_template {metadata: {labels: true}, spec: *pod}
  claim_template: &claim_template
    {metadata: {name: true, labels: true, annotations: {volume.beta.kubernetes.io/storage-class: true}}, spec: *claim}
  # A copy of the cluster runs the real controllers of the apps group, which read these fields besides the templates.
  # minReadySeconds is left out, since it would only make a rehearsal wait.
  apps_spec: &apps_spec
    {replicas: true, selector: true, strategy: true, updateStrategy: true, podManagementPolicy: true, ordinals: true,
     paused: true, serviceName: true, revisionHistoryLimit: true, persistentVolumeClaimRetentionPolicy: true}
  # What `conformance snapshot` writes of a Deployment, ReplicaSet, StatefulSet, DaemonSet, Job or CronJob.
  controller:
    spec:
      <<: *apps_spec
      template: *pod_template
      volumeClaimTemplates: *claim_template
      jobTemplate: {spec: {template: *pod_template}}
    status: {replicas: true, currentNumberScheduled: true}

groups: ["", apps, batch, node.k8s.io, storage.k8s.io]
# Of these groups, only what `kinds` lists is read.
partly_read_groups: [policy, resource.k8s.io, scheduling.k8s.io]
# With `kinds`, these two lists are all kinds of those groups. So a misspelt one is not quietly left out.
controller_kinds: [CronJob, DaemonSet, Deployment, Job, PodTemplate, ReplicaSet, ReplicationController, StatefulSet]
ignored_kinds: [ComponentStatus, ConfigMap, ControllerRevision, Endpoints, Event, LimitRange, ResourceQuota, Secret,
                ServiceAccount, VolumeAttributesClass]

# API groups, and kinds as Kind.group, that make no pods of the user's. Among manifests, any other kind with no pod
# template may be a workload that an operator runs, and is reported as not read.
without_pods:
  - SnapshotHeader.conformance.test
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
  - rbac.authorization.k8s.io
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
    spec: {taints: true, unschedulable: true, podPreemptionPolicy: true}
    status: {allocatable: true, capacity: true, declaredFeatures: true, nodeInfo: {kubeletVersion: true},
             conditions: {type: true, status: true}}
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
  VolumeAttachment:
    spec: {attacher: true, nodeName: true, source: {persistentVolumeName: true}}
    status: {attached: true}
  Pod:
    spec: *pod
    status: {phase: true, nominatedNodeName: true, conditions: {type: true, status: true, reason: true},
             containerStatuses: *container_status, initContainerStatuses: *container_status,
             resize: true, allocatedResources: true, resources: {requests: true, limits: true},
             resourceClaimStatuses: true, extendedResourceClaimStatus: true, extraNodeAllocatableResources: true,
             # Among pods of equal priority, preemption spares those that started first.
             startTime: true}
  # The scheduler spreads the pods of a Service.
  Service: {spec: {selector: true}}
  PriorityClass: {value: true, globalDefault: true, preemptionPolicy: true}
  PodDisruptionBudget:
    spec: true
    status: {desiredHealthy: true, expectedPods: true, disruptionsAllowed: true}
  DeviceClass: {apiVersion: true, spec: *devices}
  ResourceSlice: {apiVersion: true, spec: true}
  ResourceClaimTemplate: {apiVersion: true, spec: {spec: {devices: *devices}}}
  ResourceClaim:
    apiVersion: true
    spec: {devices: *devices}
    status: {allocation: {nodeSelector: true, devices: *devices},
             reservedFor: {apiGroup: true, resource: true, name: true}}
