# The workloads of the cost step. docs/generated/formats.md gives the format.
schema: 1

# Parts that several workloads use.
shared:
  - &container {name: main, image: pause, resources: {requests: {cpu: 100m, memory: 128Mi}}}
  - &pod
    apiVersion: v1
    kind: Pod
    metadata: {name: web-$n, labels: &web {app: web}}
    spec: &spec {containers: [*container]}
  - &waiter {name: waiting-$n, labels: {app: waiting}}
  - &of-web {matchLabels: *web}
  - &beside-web-on-node {topologyKey: kubernetes.io/hostname, labelSelector: *of-web}
  - &beside-web-in-zone {topologyKey: topology.kubernetes.io/zone, labelSelector: *of-web}
  - &template {metadata: {labels: *web}, spec: *spec}
  - &claim-spec {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - &claim {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-$n}, spec: *claim-spec}
  - &with-claim {<<: *spec, volumes: [{name: data, persistentVolumeClaim: {claimName: data-$n}}]}
  - &running
    apiVersion: v1
    kind: Pod
    metadata: {name: web-$n}
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  # Other pods come and go, and nodes change, in ways that help no waiting pod.
  - &other-pods-come {create: *pod, until: {bound: 1, waiting: 1}}
  - &nodes-change {patch: {apiVersion: v1, kind: Node, metadata: {name: $node, annotations: {example.com/seen: "$n"}}}}
  - &other-pods-go {delete: *pod, until: {bound: 0, waiting: 1}}

workloads:
  - name: plain
    summary: Pods with requests are bound, report that they run, and are deleted in one burst
    steps:
      - {create: *pod, until: {bound: 1}}
      - patch: *running

  - name: node-rules
    summary: Pods have node affinity, a toleration, a host port and a sidecar
    steps:
      - create:
          <<: *pod
          spec:
            containers: [{<<: *container, ports: [{containerPort: 80, hostPort: 8080}]}]
            initContainers: [{<<: *container, name: sidecar, restartPolicy: Always}]
            tolerations: [{key: example.com/dedicated, operator: Exists}]
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                    - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [zone-a, zone-b]}]
                preferredDuringSchedulingIgnoredDuringExecution:
                  - {weight: 10, preference: {matchExpressions: [{key: number, operator: Lt, values: ["50"]}]}}
        until: {bound: 1}

  - name: spread
    summary: Pods must spread over zones, and prefer to spread over nodes
    steps:
      - create:
          <<: *pod
          spec:
            <<: *spec
            topologySpreadConstraints:
              - {<<: *beside-web-in-zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}
              - {<<: *beside-web-on-node, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
        until: {bound: 1}

  - name: pod-affinity
    summary: Pods must avoid each other's nodes, and prefer each other's zone
    steps:
      - create:
          <<: *pod
          spec:
            <<: *spec
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution: [*beside-web-on-node]
              podAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                  - {weight: 10, podAffinityTerm: {<<: *beside-web-in-zone, namespaceSelector: {}}}
        until: {bound: 1}

  - name: preemption
    summary: Each pod preempts another, which has a PodDisruptionBudget
    size: 40
    setup:
      - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}
    steps:
      - create: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 50%, selector: *of-web}}
      - create:
          <<: *pod
          spec: {nodeName: $node, containers: [&whole-node {<<: *container, resources: {requests: {cpu: "60"}}}]}
        until: {bound: 1}
      - create:
          <<: *pod
          metadata: {name: urgent-$n}
          spec: {priorityClassName: urgent, nodeSelector: {kubernetes.io/hostname: $node}, containers: [*whole-node]}
        until: {bound: 1, waiting: 0, pods: 1}

  - name: devices
    summary: Each pod gets a device, by a claim from a template
    size: 40
    optional: true
    setup:
      - apiVersion: resource.k8s.io/v1
        kind: DeviceClass
        metadata: {name: gpu}
        spec: {selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]}
      - apiVersion: resource.k8s.io/v1
        kind: ResourceSlice
        metadata: {name: gpus-$n}
        spec:
          driver: gpu.example.com
          nodeName: $node
          pool: {name: $node, generation: 1, resourceSliceCount: 1}
          devices: [{name: gpu-0, attributes: &model {model: {string: large}}}, {name: gpu-1, attributes: *model}]
      - apiVersion: resource.k8s.io/v1
        kind: ResourceClaimTemplate
        metadata: {name: gpu}
        spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}
    steps:
      - create: {<<: *pod, spec: {<<: *spec, resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]}}
        until: {bound: 1}

  - name: volumes
    summary: Each pod's volume is provisioned, attached, detached and deleted
    size: 32
    # The controller that protects claims lists pods once for all the claims in its queue.
    batched: [LIST:pods, PATCH:nodes/status]
    steps:
      - create: {<<: *claim, spec: {<<: *claim-spec, storageClassName: attached}}
      - {create: {<<: *pod, spec: *with-claim}, until: {bound: 1, attached: 1}}

  - name: bound-volumes
    summary: Each pod goes to the node of a volume that exists already
    size: 40
    batched: [LIST:pods]
    steps:
      - create:
          apiVersion: v1
          kind: PersistentVolume
          metadata: {name: disk-$n}
          spec:
            storageClassName: local
            accessModes: [ReadWriteOnce]
            capacity: {storage: 1Gi}
            csi: {driver: local.conformance.test, volumeHandle: disk-$n}
            nodeAffinity:
              required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [$node]}]}]}
      - {create: {<<: *claim, spec: {<<: *claim-spec, volumeName: disk-$n}}, until: {bound_claims: 1}}
      - {create: {<<: *pod, spec: *with-claim}, until: {bound: 1}}

  - name: deployment
    summary: A Deployment is created, and deleted with its pods
    steps:
      - create: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: $size, selector: *of-web, template: *template}}
        until: {bound: 1}

  - name: daemon-pods
    summary: Each pod is tied to one node, as a DaemonSet's is
    steps:
      - create:
          <<: *pod
          spec:
            <<: *spec
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [$node]}]}]
        until: {bound: 1}

  # Its pods are gated, since chance decides how many bindings the controller takes in at one sync.
  - name: daemon-set
    summary: A DaemonSet creates a pod for each of many nodes, and is deleted with its pods
    steps:
      - create:
          apiVersion: apps/v1
          kind: DaemonSet
          metadata: {name: web}
          spec:
            selector: *of-web
            template:
              <<: *template
              spec:
                <<: *spec
                schedulingGates: [{name: example.com/quota}]
                affinity:
                  nodeAffinity:
                    requiredDuringSchedulingIgnoredDuringExecution:
                      nodeSelectorTerms: [{matchExpressions: [{key: number, operator: Lt, values: [$size]}]}]
        until: {waiting: 1}

  - name: heartbeats
    summary: Nodes renew their Leases and report their status
    setup:
      - &lease {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: $node}, spec: {holderIdentity: kubelet-$n}}
    steps:
      - patch: *lease
      - patch: {apiVersion: v1, kind: Node, metadata: {name: $node}, status: {conditions: [{type: Ready, status: "True", message: beat $n}]}}

  - name: backlog-room
    summary: Pods that are too large for any node wait beside churn
    size: 48
    steps:
      - create: &too-large {<<: *pod, metadata: *waiter, spec: {containers: [{<<: *container, resources: {requests: {cpu: "100"}}}]}}
        until: {waiting: 1}
      - *other-pods-come
      - *nodes-change
      # A deletion may make room, so it wakes every pod. In a burst, chance would decide how often.
      - create: &single {<<: *pod, metadata: {name: single}, spec: {<<: *spec, nodeName: $node}}
      - delete: *single

  - name: backlog-affinity
    summary: Pods whose required peer is missing wait beside churn
    size: 48
    # Before 1.32 any change wakes these pods, and timing decides whether a refusal is a new Event or a repeat.
    batched: [CREATE:events]
    steps:
      - create:
          <<: *pod
          metadata: *waiter
          spec:
            <<: *spec
            affinity:
              podAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: absent}}}
        until: {waiting: 1}
      - *other-pods-come
      - *nodes-change
      - *other-pods-go

  - name: backlog-spread
    summary: Pods that must spread over a label that no node has wait beside churn
    size: 48
    batched: [CREATE:events]
    steps:
      - create:
          <<: *pod
          metadata: *waiter
          spec:
            <<: *spec
            topologySpreadConstraints:
              - {topologyKey: example.com/rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: waiting}}}
        until: {waiting: 1}
      - *other-pods-come
      - *nodes-change
      - *other-pods-go

  - name: backlog-volumes
    summary: Pods whose claims are missing wait while other claims come and go
    size: 48
    batched: [LIST:pods, CREATE:events]
    steps:
      - create: {<<: *pod, metadata: *waiter, spec: {<<: *spec, volumes: [{name: data, persistentVolumeClaim: {claimName: absent-$n}}]}}
        until: {waiting: 1}
      - create: *claim
      - *nodes-change
      - delete: *claim

  - name: backlog-gated
    summary: Pods with a scheduling gate wait beside churn
    size: 48
    steps:
      - {create: {<<: *pod, metadata: *waiter, spec: {<<: *spec, schedulingGates: [{name: example.com/quota}]}}, until: {waiting: 1}}
      - *other-pods-come
      - *nodes-change
      - *other-pods-go

  - name: restart
    summary: The scheduler starts with a backlog, half of which fits nowhere
    size: 48
    steps:
      - stop: kube-scheduler
      - create: *too-large
      - create: *pod
      - {start: kube-scheduler, until: {bound: 1, waiting: 1}}
