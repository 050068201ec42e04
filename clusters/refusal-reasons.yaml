# Patterns for the scheduler's words, from 1.29 to 1.37. They only group and name the findings of `explore`,
# and decide none.
no-nodes: no nodes available
resources: Insufficient|Too many pods
ports: free ports
node-affinity: Pod's node affinity
taint: untolerated taint
cordon: were unschedulable
affinity: pod affinity rules
anti-affinity: pod anti-affinity rules
repulsion: existing pods anti-affinity
spread: topology spread
missing-claim: persistentvolumeclaim ".*" (not found|is being deleted)
unbound-claim: unbound immediate|non-existent
no-volume: find available persistent volumes
volume-affinity: volume node affinity|PersistentVolume's node affinity
volume-zone: no available volume zone
capacity: free storage
single-pod-claim: ReadWriteOncePod
volume-limit: max volume count
