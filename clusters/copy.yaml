# How a control plane that holds a copy of a user's cluster departs from load.yaml. These settings overrule the
# user's own. They change how soon something happens, and not what happens.
flags:
  kube-controller-manager:
    kube-api-qps: 5000
    kube-api-burst: 5000
# Nothing reads Events, and they are one write in eight. These come after the user's --runtime-config.
unserved_apis: [/v1/events=false, events.k8s.io/v1=false]
scheduler:
  clientConnection: {qps: 5000, burst: 5000}
  podInitialBackoffSeconds: 1
  podMaxBackoffSeconds: 1

# Near its limit Go collects more often, so that 150,000 pods fit in 20 GB.
environment:
  etcd: {GOMEMLIMIT: 1GiB}
  kube-apiserver: {GOMEMLIMIT: 6GiB}
  kube-controller-manager: {GOMEMLIMIT: 3GiB}
  kube-scheduler: {GOMEMLIMIT: 2GiB}

# These run unless the user has turned them off. The node lifecycle controller does not, so nodes need no heartbeats.
controllers:
  always: [replicaset, deployment, statefulset, daemonset, disruption]
  attaching: [attachdetach]
  # Each of these costs time for every pod, so it runs only if the snapshot needs it.
  for_claims_of_pods: [garbagecollector]
  for_devices: [resource-claim-controller]
