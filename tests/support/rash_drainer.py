"""Evicts a node's pods, and then "unsticks" each slow detach by taking away its finalizer."""

import os
import sys
from pathlib import Path

from conformance.api import kinds, kubeconfig, objects
from conformance.base.polling import poll

node = sys.argv[1]
file = Path(os.environ["KUBECONFIG"])
client = kubeconfig.connect(file, None, file.parent)
client.patch(kinds.NODE.path(name=node), {"spec": {"unschedulable": True}})
for pod in client.items(kinds.POD, fields=f"spec.nodeName={node}"):
    client.delete(kinds.POD.path_of(pod))


def unstick():
    own = [each for each in client.items(kinds.ATTACHMENT) if each["spec"]["nodeName"] == node]
    for each in filter(objects.is_terminating, own):
        client.patch(kinds.ATTACHMENT.path_of(each), {"metadata": {"finalizers": None}})
    return not own


sys.exit(not poll(unstick, 30))
