# All that a bundle or an export has of an object: what scheduling and storage read, and what a valid manifest needs.
#
#   true    keeps a field whole. A map keeps the fields that it names, in each item if the field is a list.
#   "*"     stands for every field that the map does not name, and "prefix/*" for every key with that prefix.
#   false   or no mention, withholds a field. Its values are also masked in logs and messages.
#   null    withholds a field that has only defaults and the names of other objects, so nothing is masked.
metadata: &metadata
  {name: true, generateName: true, namespace: true, uid: true, resourceVersion: true, generation: true, labels: true,
   creationTimestamp: true, deletionTimestamp: true, deletionGracePeriodSeconds: true, finalizers: true,
   ownerReferences: true, managedFields: null,
   annotations: {
     conformance.test/*: true, conformance.test/undo: null,
     pv.kubernetes.io/*: true, volume.kubernetes.io/*: true, volumes.kubernetes.io/*: true,
     resource.kubernetes.io/*: true, deployment.kubernetes.io/*: true, batch.kubernetes.io/*: true,
     cluster-autoscaler.kubernetes.io/*: true, kwok.x-k8s.io/*: true,
     controller.kubernetes.io/pod-deletion-cost: true, csi.alpha.kubernetes.io/node-id: true,
     csi.volume.kubernetes.io/nodeid: true, kubernetes.io/config.mirror: true, node.alpha.kubernetes.io/ttl: true,
     scheduler.alpha.kubernetes.io/*: true, storage.alpha.kubernetes.io/migrated-plugins: true,
     storageclass.kubernetes.io/is-default-class: true, storageclass.beta.kubernetes.io/is-default-class: true,
     volume.beta.kubernetes.io/storage-class: true, volume.beta.kubernetes.io/storage-provisioner: true}}

parts:
  # Volumes that conflict, or count against a limit.
  disks: &disks
    awsElasticBlockStore: true
    azureDisk: true
    azureFile: true
    gcePersistentDisk: true
    portworxVolume: true
    vsphereVolume: true
    fc: true
    cinder: {volumeID: true, fsType: true, readOnly: true}
    iscsi: {targetPortal: true, iqn: true, lun: true, fsType: true, readOnly: true, iscsiInterface: null}
    rbd: {monitors: true, pool: true, image: true, fsType: true, readOnly: true}
  volume: &volume
    <<: *disks
    csi: {driver: true, volumeHandle: true, fsType: true, readOnly: true}
    cephfs: {monitors: true, readOnly: true}
    flexVolume: {driver: true, fsType: true, readOnly: true}
    glusterfs: true
    hostPath: true
    local: true
    nfs: true
    accessModes: true
    capacity: true
    claimRef: true
    nodeAffinity: true
    persistentVolumeReclaimPolicy: true
    storageClassName: true
    volumeAttributesClassName: true
    volumeMode: true
  claim: &claim {apiVersion: true, kind: true, metadata: *metadata, spec: true, status: true}
  security: &security
    {seLinuxOptions: true, seLinuxChangePolicy: true, privileged: true, fsGroup: true, fsGroupChangePolicy: true,
     cgroupOptions: true, seccompProfile: true, capabilities: null}
  # The ImageLocality plugin reads the image.
  container: &container
    {name: true, image: true, ports: true, resources: true, resizePolicy: true, restartPolicy: true,
     restartPolicyRules: true, securityContext: *security, volumeDevices: true,
     volumeMounts: {name: true, mountPath: true, readOnly: true, mountPropagation: true},
     envFrom: null, imagePullPolicy: null, terminationMessagePath: null, terminationMessagePolicy: null}
  container_state: &container_state {running: true, waiting: true, terminated: {"*": true, message: false}}
  container_status: &container_status {"*": true, state: *container_state, lastState: *container_state}
  pod: &pod
    containers: *container
    initContainers: *container
    ephemeralContainers: *container
    # The API server takes a volume with no source for an emptyDir.
    volumes:
      <<: *disks
      name: true
      csi: {driver: true, fsType: true, readOnly: true}
      emptyDir: true
      ephemeral: {volumeClaimTemplate: *claim}
      persistentVolumeClaim: true
      configMap: null
      downwardAPI: null
      projected: null
      secret: null
    activeDeadlineSeconds: true
    affinity: true
    evictionResponders: true
    hostNetwork: true
    hostUsers: true
    nodeName: true
    nodeSelector: true
    os: true
    overhead: true
    podNetwork: true
    preemptionPolicy: true
    priority: true
    priorityClassName: true
    readinessGates: true
    resourceClaims: true
    resources: true
    restartPolicy: true
    runtimeClassName: true
    schedulerName: true
    schedulingGates: true
    schedulingGroup: true
    securityContext: *security
    terminationGracePeriodSeconds: true
    tolerations: true
    topologySpreadConstraints: true
    workloadRef: true
    dnsPolicy: null
    imagePullSecrets: null
    serviceAccount: null
    serviceAccountName: null
  template: &template {metadata: *metadata, spec: *pod}
  workload: &workload {spec: {"*": true, template: *template, volumeClaimTemplates: *claim}, status: true}
  # Only a device's driver reads its `config` and `data`.
  devices: &devices {"*": true, config: false}
  whole: &whole {"*": true}

# A kind of any other group is a custom kind, even if it has one of the names below.
groups: ["", admissionregistration.k8s.io, apiextensions.k8s.io, apps, autoscaling, batch, lifecycle.k8s.io,
         node.k8s.io, policy, rbac.authorization.k8s.io, resource.k8s.io, scheduling.k8s.io, storage.k8s.io]
# These describe the API itself in ordinary words, such as "create", which are not masked.
kinds_without_values: [ClusterRole, ClusterRoleBinding, CustomResourceDefinition, Role, RoleBinding]
# Of a kind that is not listed here, only the metadata is kept, and `export` leaves it out.
kinds:
  Pod:
    spec: *pod
    status: {"*": true, containerStatuses: *container_status, initContainerStatuses: *container_status,
             ephemeralContainerStatuses: *container_status}
  Deployment: *workload
  ReplicaSet: *workload
  ReplicationController: *workload
  StatefulSet: *workload
  DaemonSet: *workload
  Job: *workload
  CronJob: {spec: {"*": true, jobTemplate: {<<: *workload, metadata: *metadata}}, status: true}
  ControllerRevision: {revision: true, data: null}
  PersistentVolumeClaim: *claim
  PersistentVolume: {spec: *volume, status: true}
  VolumeAttachment:
    spec: {attacher: true, nodeName: true, source: {persistentVolumeName: true, inlineVolumeSpec: *volume}}
    status: {attached: true, attachError: true, detachError: true}
  StorageClass:
    {provisioner: true, volumeBindingMode: true, allowedTopologies: true, reclaimPolicy: true,
     allowVolumeExpansion: true}
  VolumeAttributesClass: {driverName: true}
  DeviceClass: {spec: *devices}
  ResourceClaim:
    spec: {devices: *devices}
    status: {"*": true, allocation: {"*": true, devices: *devices}, devices: {"*": true, data: false}}
  ResourceClaimTemplate: {spec: {metadata: *metadata, spec: {devices: *devices}}}
  # The scheduler spreads the pods of a Service.
  Service: {spec: {selector: true, ports: true, type: true, clusterIP: true, externalName: true}}
  ValidatingWebhookConfiguration: {webhooks: {"*": true, clientConfig: {service: {name: true, namespace: true}}}}
  ConfigMap: {}
  Secret: {}
  ServiceAccount: {}
  Binding: *whole
  CompositePodGroup: *whole
  CSIDriver: *whole
  CSINode: *whole
  CSIStorageCapacity: *whole
  DeleteOptions: *whole
  DeviceTaintRule: *whole
  Event: *whole
  Eviction: *whole
  EvictionRequest: *whole
  LimitRange: *whole
  Namespace: *whole
  Node: *whole
  PodDisruptionBudget: *whole
  PodGroup: *whole
  PriorityClass: *whole
  ResourceQuota: *whole
  ResourceSlice: *whole
  RuntimeClass: *whole
  Scale: *whole
  ValidatingAdmissionPolicy: *whole
  ValidatingAdmissionPolicyBinding: *whole
  Workload: *whole

# What a written manifest gets in place of a withheld field that the API server requires.
stand_ins:
  VolumeAttributesClass: {parameters: {withheld: "true"}}
