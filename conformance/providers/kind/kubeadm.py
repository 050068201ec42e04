"""A kind cluster whose control plane stays with kubeadm, which upgrades it as it does for an operator.

The run's flags, gates and scheduler configuration go into kubeadm's configuration. A kubelet restarts a
control-plane program that crashes, so crashes are read from the logs of its containers.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import yaml

from conformance.api import kinds, kubeconfig, objects
from conformance.api.client import Client
from conformance.api.kinds import Object
from conformance.base import children, timeouts
from conformance.base.components import API_SERVER, ETCD, KUBE_COMPONENTS, KUBELET, SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.errors import CannotRun, SetupError
from conformance.base.gates import format_gates, of_kubelets
from conformance.base.logs import error_lines
from conformance.base.polling import poll
from conformance.binaries.images import building
from conformance.binaries.images.docker import docker, node_program, shell
from conformance.binaries.programs import Program, Programs
from conformance.history.invariants import Violation
from conformance.history.invariants.builtin import NoComponentCrashed
from conformance.providers.cluster import ClusterFacts, ComponentFacts, Launch
from conformance.providers.component import Process
from conformance.providers.credentials import LOOPBACK, Credentials
from conformance.providers.inspection import Inspection, panics_and_races
from conformance.providers.kind.nodes import KUBERNETES, SHARED, KindNodes
from conformance.providers.kind.workers import KindWorkers
from conformance.providers.launching import command_line, completed, scheduler_configuration, verify
from conformance.providers.plane import ControlPlane, StartFailed
from conformance.providers.spec import ClusterSpec, Release

WITH_KUBEADM = "this control plane stays with kubeadm"
_SECTIONS = dict(zip(KUBE_COMPONENTS, ("apiServer", "scheduler", "controllerManager"), strict=True))
_HASH = "kubernetes.io/config.hash"
_KUBEADM = "/opt/kubeadm"
# The images are imported and not pulled, a node is a container, and a built image has no CoreDNS.
_IGNORED_CHECKS = "ImagePull,CreateJob,SystemVerification,CoreDNSUnsupportedPlugins,CoreDNSMigration"
# A kubelet writes one file for each start of a container.
_LOG_FILES = 'find /var/log/pods -path "*/kube-system_$1-*.log"'
_LOG = '[ ! -e "$1" ] || cut -d" " -f4- "$1"'
_FATAL = re.compile(r"^(panic|fatal error): .*", re.MULTILINE)
# From this release a kubelet hashes containers differently, so it restarts those of an earlier kubelet.
_NEW_HASH = (1, 31)


class KubeadmCluster(ControlPlane):
    def __init__(self, kind: Path, spec: ClusterSpec) -> None:
        began, options, self.spec = time.monotonic(), spec.options, spec
        self._kept_logs: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """The logs of each component by file, which are kept here because a kubelet deletes old ones."""
        self._detected: list[Violation] = []
        with ExitStack() as parts:
            nodes = KindNodes(kind, options.kind_profile, spec.node_image, options.timeouts, self._settings)
            self._nodes = nodes
            parts.callback(nodes.close)
            try:
                super().__init__(spec, nodes.folder, self._client)
                self.client = self._client(API_SERVER)
                self._workers = KindWorkers(nodes, self.client, spec)
            except SetupError as error:
                raise StartFailed(str(error), nodes.exported_logs()) from None
            parts.callback(self._workers.close)
            self._parts = parts.pop_all()
        self._created_at, self.infrastructure = began, self._workers.infrastructure

    def begin_lease(self, spec: ClusterSpec, identifier: str, known: ClusterFacts | None) -> None:
        if spec.starts_on not in spec.carried_releases:
            # kubeadm has started the image's own programs, and not those of --source or of a folder.
            self.upgrade_control_plane(spec.starts_on)
        self._read_facts(spec.starts_on)
        for item in self.client.items(kinds.STORAGE_CLASS):
            self.client.delete(kinds.STORAGE_CLASS.path_of(item))
        self._workers.connect(of_kubelets(spec.gates))
        self._read_logs(may_have_restarted=True)
        self.facts = self._facts(identifier, {"node image": spec.node_image, **self._workers.versions})

    def end_lease(self, created: Sequence[str]) -> bool:
        return False

    def close(self) -> None:
        with self._parts:
            super().close()

    def upgrade_control_plane(self, release: Release) -> dict[str, ComponentFacts]:
        self._read_logs(may_have_restarted=not self._kept_logs)
        nodes, programs = self._nodes, self._programs(release)
        proxy = node_program(self.spec.node_images[release], "kube-proxy")
        iptables = building.write_userland(
            nodes.folder / "iptables.layer", self.spec.node_image, "kube-proxy"
        )
        images = building.kubeadm_images(nodes.folder, programs, proxy, self._workers.userland, iptables)
        nodes.load([nodes.control_plane], building.write_archive(nodes.signals / "images.tar", images))
        nodes.load(nodes.workers, building.write_archive(nodes.signals / "images.tar", images[-1:]))
        # Going back takes etcd's own downgrade procedure or a backup, and kubeadm does neither.
        has_etcd = release == Release.CURRENT
        path = kinds.CONFIG_MAP.path(objects.SYSTEM, "kubeadm-config")
        self.client.update(path, partial(self._edit_configuration, release, has_etcd))
        version = f"v{programs[SCHEDULER].version}"
        # Without --force, kubeadm refuses a rollback, a release candidate and a vendor's build.
        self._kubeadm(nodes.control_plane, "apply", version, "--force", f"--etcd-upgrade={has_etcd}")
        self._copy_kubelet(nodes.control_plane, release)
        shell(nodes.control_plane, "systemctl restart kubelet")
        self._wait_static_pods()
        facts = self._read_facts(release, with_etcd=has_etcd)
        self._read_logs(may_have_restarted=True)
        return facts

    def replace_kubelet(self, node: str, release: Release) -> ComponentFacts:
        self._kubeadm(node, "node")
        kubelets = self._workers.kubelets
        kubelets.programs[node] = Program.probe(self._copy_kubelet(node, release))
        return kubelets.restart_one(node)

    def is_running(self, component: str) -> bool:
        return component in self._components

    def start(self, component: str, launch: Launch) -> ComponentFacts:
        raise CannotRun(f"Starts {component}, but {WITH_KUBEADM}.")

    def stop(self, component: str, gracefully: bool = False) -> None:
        raise CannotRun(f"Stops {component}, but {WITH_KUBEADM}.")

    def _spawn(self, instance: str, program: Program, launch: Launch) -> Process:
        raise CannotRun(f"Starts {instance}, but {WITH_KUBEADM}.")

    def inspect(self) -> Inspection:
        raise CannotRun(f"Reads a component's log or metrics, but {WITH_KUBEADM}.")

    def admin_kubeconfig(self) -> Path:
        return self._nodes.kubeconfig

    def logs(self) -> dict[str, str]:
        with suppress(SetupError):
            self._read_logs(may_have_restarted=False)
        own = {f"{name}.log": "".join(files.values()) for name, files in self._kept_logs.items()}
        return own | {"kubeadm.log": self._kubeadm_log.read_text()} | self._workers.logs()

    def detected(self) -> list[Violation]:
        self._read_logs(may_have_restarted=False)
        return list(dict.fromkeys(self._detected))

    def export_logs(self) -> dict[str, str]:
        return {f"kind/{name}": log for name, log in self._nodes.exported_logs().items()}

    def _settings(self, shared: Path) -> Object:
        """Return the run's flags, gates and scheduler configuration as a patch of kubeadm's configuration."""
        self._credentials, self._kubeadm_log = Credentials(shared), shared.with_name("kubeadm.log")
        self._kubeadm_log.touch()
        configuration = scheduler_configuration(self.spec, Launch(), f"{KUBERNETES}/scheduler.conf")
        (shared / "scheduler.yaml").write_text(yaml.safe_dump(configuration))
        metrics = {"listen-metrics-urls": f"http://0.0.0.0:{_port_of(ETCD)}"}
        patch: Object = {"kind": "ClusterConfiguration", "etcd": {"local": {"extraArgs": metrics}}}
        for name, section in _SECTIONS.items():
            own: dict[str, object] = {"config": f"{SHARED}/scheduler.yaml"} if name == SCHEDULER else {}
            if name != API_SERVER:
                own |= self._credentials.serving_flags("0.0.0.0", _port_of(name), Path(SHARED))
            if controllers := self.spec.options.configuration.listed(name, "controllers"):
                own["controllers"] = ",".join(controllers)
            words = command_line(name, self.spec, completed(name, self.spec, Launch())[1], own)
            flags = dict(word.removeprefix("--").split("=", 1) for word in words)
            mount = {"name": "conformance", "hostPath": SHARED, "mountPath": SHARED, "readOnly": True}
            patch[section] = {"extraArgs": flags, "extraVolumes": [mount]}
        return patch

    def _edit_configuration(self, release: Release, has_etcd: bool, config_map: Object) -> None:
        """Name the release's etcd, and the gates of the run that this release has."""
        configuration = yaml.safe_load(config_map["data"]["ClusterConfiguration"])
        if has_etcd:
            configuration["etcd"]["local"]["imageTag"] = building.etcd_tag(self._programs(release))
        for name, section in _SECTIONS.items():
            gates = format_gates(completed(name, self.spec, Launch(release))[1].gates)
            flags = configuration[section]["extraArgs"]
            # Before kubeadm's API v1beta4, the flags are a map.
            if isinstance(flags, dict):
                flags["feature-gates"] = gates
            else:
                flags[:] = [each for each in flags if each["name"] != "feature-gates"]
                flags.append({"name": "feature-gates", "value": gates})
        config_map["data"]["ClusterConfiguration"] = yaml.safe_dump(configuration)

    def _kubeadm(self, node: str, *arguments: str) -> None:
        """Run `kubeadm upgrade`. Only the newer kubeadm knows both releases, so it also rolls back."""
        docker("cp", node_program(self.spec.node_images[Release.CURRENT], "kubeadm"), f"{node}:{_KUBEADM}")
        argv = ["docker", "exec", node, _KUBEADM, "upgrade", *arguments]
        argv.append(f"--ignore-preflight-errors={_IGNORED_CHECKS}")
        status, printed = children.run(argv, timeouts.DOCKER_COMMAND_S)
        with self._kubeadm_log.open("a") as log:
            log.write(printed)
        if status:
            raise SetupError(
                f"kubeadm upgrade {arguments[0]} failed on {node}. It said:\n{error_lines(printed)}"
            )

    def _copy_kubelet(self, node: str, release: Release) -> Path:
        program = node_program(self.spec.node_images[release], KUBELET)
        docker("cp", program, f"{node}:/opt/{KUBELET}")
        shell(node, f'mv /opt/{KUBELET} "$(command -v {KUBELET})"')
        return program

    def _wait_static_pods(self) -> None:
        """Wait until the restarted kubelet has reported its static pods as Ready.

        A kubelet of another release may hash their manifests differently, and then replaces them all.
        """
        node, timeout_s = self._nodes.control_plane, self.spec.options.timeouts.kind_create_s

        def hashes(pods: Iterable[Object]) -> set[str]:
            return {pod["metadata"].get("annotations", {}).get(_HASH, "") for pod in pods} - {""}

        def are_ready() -> bool:
            with suppress(SetupError):
                wanted = self.client.request("GET", f"{kinds.NODE.path(name=node)}/proxy/pods")["items"]
                mirrors = self.client.items(kinds.POD, objects.SYSTEM)
                ready = hashes(pod for pod in mirrors if objects.holds(pod, "Ready"))
                return len(hashes(wanted or ()) & ready) == len(self._components)
            return False

        if not poll(are_ready, timeout_s, interval_s=1):
            raise SetupError(f"The static pods of {node} were not ready in {timeout_s:g} s.")

    def _read_facts(self, release: Release, with_etcd: bool = True) -> dict[str, ComponentFacts]:
        """Wait until each component serves, and check that it has the release's version and gates."""
        names = [name for name in self._components if with_etcd or name != ETCD]
        for name in names:
            self._components[name].wait_healthy_again(self._start_timeout_s)
            facts = ComponentFacts.from_metrics(name, self._components[name].read("/metrics"))
            verify(name, facts, *completed(name, self.spec, Launch(release)))
            self._reported[name] = facts
        return {name: self._reported[name] for name in names}

    def _programs(self, release: Release) -> Programs:
        return (
            self.spec.previous if release == Release.PREVIOUS and self.spec.previous else self.spec.programs
        )

    def _read_logs(self, may_have_restarted: bool) -> None:
        """Keep the logs, and note each fatal error, and each restart that kubeadm has not caused."""
        node, (old, new) = self._nodes.control_plane, map(self._programs, (Release.PREVIOUS, Release.CURRENT))
        may_have_restarted |= old[SCHEDULER].version.numbers < _NEW_HASH <= new[SCHEDULER].version.numbers
        for name in self._components:
            files = {file: shell(node, _LOG, file) for file in sorted(shell(node, _LOG_FILES, name).split())}
            crashes = [f"logged {fatal[0]}" for log in files.values() if (fatal := _FATAL.search(log))]
            if not (crashes or may_have_restarted) and files.keys() - self._kept_logs[name].keys():
                crashes = ["ended, and its kubelet started it again."]
            for crash in crashes:
                text = f"Expected {name} to keep running, but it {crash}"
                self._detected.append(Violation(NoComponentCrashed.name, text, is_failure=True))
            self._detected += [found for log in files.values() for found in panics_and_races(name, log)]
            self._kept_logs[name] |= files

    def _client(self, instance: str) -> Client:
        if instance == API_SERVER:
            context = f"kind-{self._nodes.name}"
            return kubeconfig.connect(self._nodes.kubeconfig, context, self._nodes.folder, is_shared=False)
        url = f"{'http' if instance == ETCD else 'https'}://{LOOPBACK}:{self._nodes.published_port(instance)}"
        return Client.with_certificate(url, self._credentials.authority, self._credentials.admin)


def _port_of(component: str) -> int:
    return int(cluster_data("kind")["ports"][component])
