# kind wants something to create here. The network comes from containerd's template.
apiVersion: v1
kind: ConfigMap
metadata: {name: no-network-add-on, namespace: kube-system}
