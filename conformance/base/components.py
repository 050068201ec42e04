"""The names of the control plane's programs, and of their instances."""

ETCD = "etcd"
API_SERVER = "kube-apiserver"
SCHEDULER = "kube-scheduler"
CONTROLLER_MANAGER = "kube-controller-manager"
KUBELET = "kubelet"
KUBE_COMPONENTS = (API_SERVER, SCHEDULER, CONTROLLER_MANAGER)

_SECOND = "-2"


def second(component: str) -> str:
    """Return the name of a component's second instance."""
    return component + _SECOND


def program_of(instance: str) -> str:
    return instance.removesuffix(_SECOND)
