# Objects come before their prerequisites, and every value that must stay secret begins with hush.
apiVersion: v1
kind: Pod
metadata: {name: debug, namespace: shop, resourceVersion: "7"}
spec:
  serviceAccountName: elsewhere
  priorityClassName: elsewhere
  runtimeClassName: elsewhere
  containers: [{name: c, image: pause, securityContext: {privileged: true}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: guarded}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: c, image: pause, volumeMounts: [{name: data, mountPath: /data}]}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
# From 1.34 on, the baseline policy forbids a probe's host. Only the pods are refused, not the Deployment.
apiVersion: apps/v1
kind: Deployment
metadata: {name: prober, namespace: guarded}
spec:
  selector: {matchLabels: {app: prober}}
  template:
    metadata: {labels: {app: prober}}
    spec:
      containers:
        - name: c
          image: pause
          env: [{name: PASSWORD, value: hush-prober}]
          livenessProbe: {tcpSocket: {host: 127.0.0.1, port: 80}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: broken, namespace: shop}
spec:
  selector: {matchLabels: {app: broken}}
  template:
    metadata: {labels: {app: broken}}
    spec:
      containers:
        - name: c
          image: pause
          env: [{name: A, value: hush-broken, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {clusterIP: 172.20.0.7, ports: [{port: 80}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: web, namespace: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: registry, namespace: shop}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: hush-registry}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
kind: FlowSchema
metadata: {name: batch}
spec: {priorityLevelConfiguration: {name: workload-low}}
---
apiVersion: policy/v1beta1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop}
spec: {minAvailable: 1}
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata: {name: fast}
driver: example.com
---
apiVersion: cert-manager.io/v1
kind: Token
metadata: {name: good, namespace: shop}
spec: {value: ok}
---
# The API server quotes this value twice, once in the schema's own message.
apiVersion: cert-manager.io/v1
kind: Token
metadata: {name: bad, namespace: shop}
spec: {value: 'hush-"token"', check: hush-checked}
---
apiVersion: cert-manager.io/v2
kind: Token
metadata: {name: converted, namespace: shop}
spec: {value: ok}
---
apiVersion: v1
kind: Namespace
metadata: {name: guarded, labels: {pod-security.kubernetes.io/enforce: baseline}}
