# The fixed parts of objects that the suite creates. The code adds names, images and arguments.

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
