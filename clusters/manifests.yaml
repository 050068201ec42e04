# The fixed parts of objects that the suite creates. The code adds names, images and arguments.

# A control-plane program on kind, under a shell that shares two pipes with the suite. One tells how the program
# ended. A line on the other kills it at once, where a kubelet would take seconds.
static_pod:
  apiVersion: v1
  kind: Pod
  metadata: {namespace: kube-system}
  spec:
    hostNetwork: true
    restartPolicy: Never
    priorityClassName: system-node-critical
    containers:
      - imagePullPolicy: Never
        command:
          - /bin/sh
          - -c
          - |
            pipes=$1 log=$2
            shift 2
            "$@" >>"$log" 2>&1 &
            program=$!
            { read _ <"$pipes.kill"; kill -s KILL $program; } &
            wait $program
            echo $? >"$pipes.status"
          - sh
        volumeMounts:
          - {name: kubernetes, mountPath: /etc/kubernetes}
          - {name: etcd, mountPath: /var/lib/etcd}
          - {name: shared, mountPath: /conformance}
          - {name: programs, mountPath: /opt/conformance}
    volumes:
      - {name: kubernetes, hostPath: {path: /etc/kubernetes}}
      - {name: etcd, hostPath: {path: /var/lib/etcd}}
      - {name: shared, hostPath: {path: /conformance}}
      - {name: programs, hostPath: {path: /opt/conformance}}

# On an existing cluster, it keeps the manifest of the static pod $1 aside for as long as it lives.
outage_helper:
  metadata: {generateName: helper-}
  spec:
    restartPolicy: Never
    automountServiceAccountToken: false
    tolerations: [{operator: Exists}]
    containers:
      - name: helper
        command:
          - /bin/sh
          - -c
          - |
            cd /kubernetes
            trap 'mv "$1.stopped-by-conformance" "manifests/$1.yaml"; exit' TERM
            mv "manifests/$1.yaml" "$1.stopped-by-conformance" || exit
            while :; do sleep 1 & wait; done
          - sh
        securityContext: {runAsUser: 0}
        volumeMounts: [{name: kubernetes, mountPath: /kubernetes}]
    volumes: [{name: kubernetes, hostPath: {path: /etc/kubernetes, type: Directory}}]

# Its service does not exist, so what it covers is refused and nothing is called. A ValidatingAdmissionPolicy
# would need 1.30.
denying_webhook:
  name: denial.conformance.test
  clientConfig: {service: {name: denied-by-the-scenario}}
  rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], scope: Namespaced}]
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]
