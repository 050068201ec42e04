# Before 3.5, etcd has neither /livez nor /readyz.
spec:
  containers:
    - name: etcd
      startupProbe: {httpGet: {path: /health}, initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 240}
      livenessProbe: {httpGet: {path: /health}}
      readinessProbe: null
