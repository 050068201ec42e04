# How the user's own settings are read.

# A flag with one of these words in its name belongs to a machine, or to the suite, and is replaced.
replaced_words:
  - [file, filepath, dir, path, paths, socket, manifest, config, kubeconfig, hostpath]
  - [address, ip, cidr, cidrs, port, hostname, domain, master, peer, proxy, egress, cors, route, routes, reconciler]
  - [cert, certificate, ca, key, tls, serving, signing, secret, password, token, encryption]
  - [auth, authentication, authorization, audiences, account, oidc, requestheader, webhook]
  - [etcd, storage, leader, leadership, cloud, kubelet, aggregator]
  - [audit, log, logs, logging, logtostderr, alsologtostderr, stderrthreshold, v, vmodule]
  - [metric, metrics, profiling, tracing]
replaced_flags: [cluster-name, help, version]
# These are taken all the same.
taken_flags: [runtime-config, runtime-config-emulation-forward-compatible]
# A program is asked whether it has each replaced flag, and whether it can parse the value. These values are also
# validated, since they mean something without the machine's files and other flags.
validated_flags:
  [cloud-provider, leader-elect-resource-lock, show-hidden-metrics-for-version, storage-backend, storage-media-type]

# Of the replaced flags, these could have refused or changed a request, so the report says that they were left out.
left_out_flags:
  admission-control-config-file: the settings of admission plugins and their webhooks
  authentication-token-webhook-config-file: an authentication webhook
  audit-webhook-config-file: an audit webhook
  authorization-config: the authorizers, with any webhook
  authorization-webhook-config-file: an authorization webhook
left_out_admission_plugins:
  always:
    EventRateLimit: which needs a file of your machine
    ImagePolicyWebhook: which needs a file of your machine
  kind:
    AlwaysPullImages: since no registry has the image that pods run on kind

# A program adds up the values of these when one is given twice.
list_flags: [controllers, disable-admission-plugins, enable-admission-plugins, runtime-config]

# The scheduler ignores these once it has a configuration file, so they go in its clientConnection.
client_flags: {kube-api-qps: qps, kube-api-burst: burst, kube-api-content-type: contentType}

kubeadm:
  versions: [kubeadm.k8s.io/v1beta3, kubeadm.k8s.io/v1beta4]
  # kind writes the first of those before this release of Kubernetes, and the second from it on.
  kind_changes_version_in: "1.36"
  sections: {apiServer: kube-apiserver, controllerManager: kube-controller-manager, scheduler: kube-scheduler}
  # What kubeadm passes unless extraArgs say otherwise.
  flags:
    kube-apiserver: {allow-privileged: "true", enable-admission-plugins: NodeRestriction}
    kube-controller-manager: {controllers: "*,bootstrapsigner,tokencleaner"}
    kube-scheduler: {}

# Kubernetes' defaults, in seconds, for the timers that waits and leases follow.
timers: {podMaxBackoffSeconds: 10, pvclaimbinder-sync-period: 15, node-monitor-grace-period: 40}

# Other names that the controller manager, or a scenario, has for a controller.
controller_aliases:
  attachdetach: persistentvolume-attach-detach-controller
  cronjob: cronjob-controller
  daemonset: daemonset-controller
  deployment: deployment-controller
  disruption: disruption-controller
  ephemeral-volume: ephemeral-volume-controller
  garbage-collector: garbage-collector-controller
  garbagecollector: garbage-collector-controller
  job: job-controller
  nodelifecycle: node-lifecycle-controller
  persistentvolume-binder: persistentvolume-binder-controller
  persistentvolume-expander: persistentvolume-expander-controller
  podgc: pod-garbage-collector-controller
  pv-protection: persistentvolume-protection-controller
  pvc-protection: persistentvolumeclaim-protection-controller
  quota: resourcequota-controller
  replicaset: replicaset-controller
  replicationcontroller: replicationcontroller-controller
  resource-claim-controller: resourceclaim-controller
  resourcequota: resourcequota-controller
  serviceaccount: serviceaccount-controller
  statefulset: statefulset-controller
