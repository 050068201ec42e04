# Each value that begins with LEAK must reach no output.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, annotations: {example.com/token: LEAK-map-annotation}}
data:
  LEAK-key: LEAK-map
  app.conf: |
    user = "me"
    password = "LEAK<line>&"
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {key: LEAK-secret}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: share
  annotations: {example.com/token: LEAK-volume-annotation}
spec:
  storageClassName: shares
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  mountOptions: [password=LEAK-option]
  csi: {driver: smb.example.com, volumeHandle: share, volumeAttributes: {key: LEAK-attribute}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: shares}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
mountOptions: [password=LEAK-class-option]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, annotations: {example.com/token: LEAK-claim-annotation}}
spec: {storageClassName: shares, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: db, labels: {app: db}, annotations: {example.com/token: LEAK-annotation}}
spec:
  initContainers: [{name: init, image: init, command: [sh, -c, echo LEAK-init]}]
  containers:
    - name: postgres
      image: postgres:17
      args: [--password=LEAK-argument]
      env: [{name: POSTGRES_PASSWORD, value: LEAK-env}]
      resources: {requests: {cpu: 10m}}
      livenessProbe: {httpGet: {port: 80, path: /LEAK-path, httpHeaders: [{name: Token, value: LEAK-header}]}}
      readinessProbe: {exec: {command: [check, LEAK-probe]}}
      lifecycle: {preStop: {exec: {command: [flush, LEAK-hook]}}}
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: data}}
    - {name: settings, configMap: {name: settings}}
    - {name: inline, csi: {driver: vault.example.com, volumeAttributes: {token: LEAK-inline}}}
    - {name: flex, flexVolume: {driver: example.com/cifs, options: {password: LEAK-flex}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: set}
spec:
  selector: {matchLabels: {app: set}}
  template:
    metadata: {labels: {app: set}, annotations: {example.com/token: LEAK-set-annotation}}
    spec: {containers: [{name: web, image: web, env: [{name: KEY, value: LEAK-set}]}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: 0 0 1 1 *
  suspend: true
  jobTemplate:
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: job, args: [LEAK-job]}]}}}
