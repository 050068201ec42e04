"""Programs under test that are not part of the control plane: drainers and the autoscaler."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from conformance.base.children import Child
from conformance.providers.credentials import LOOPBACK


class Guest:
    """A program that is told of the test cluster and of no other."""

    def __init__(
        self,
        argv: Sequence[str],
        kubeconfig: Path,
        log: Path,
        on_exit: Callable[[int], None],
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self._log = log
        self.status: int | None = None
        self._stopped = False
        unproxied = ",".join(filter(None, (LOOPBACK, os.environ.get("NO_PROXY"), os.environ.get("no_proxy"))))
        # Inside a pod, these would lead a client to the cluster that the pod is in.
        own = {name: value for name, value in os.environ.items() if not name.startswith("KUBERNETES_")}
        own |= {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(log.parent / "kubectl-cache")}
        own |= {"NO_PROXY": unproxied, "no_proxy": unproxied, **(variables or {})}
        with log.open("wb") as file:
            self._child = Child(argv, file, own)
        self._monitor = threading.Thread(target=self._watch_exit, args=[on_exit], daemon=True)
        self._monitor.start()

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def stop(self) -> None:
        self._stopped = True
        self._child.close()
        self._monitor.join()

    def _watch_exit(self, on_exit: Callable[[int], None]) -> None:
        status = self._child.wait()
        if not self._stopped:
            self.status = status
            on_exit(status)
