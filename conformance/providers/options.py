"""Lists the providers, and the options that describe the clusters which they make."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from conformance.base.children import Scratch
from conformance.base.components import SCHEDULER
from conformance.base.data import CLUSTERS, cluster_data
from conformance.base.errors import UsageError
from conformance.base.gates import Gates, format_gates, gate_components, gate_name, parse_gates
from conformance.base.images import Images
from conformance.base.options import Option, number_between, path_of
from conformance.base.timeouts import Timeouts
from conformance.base.versions import Version
from conformance.binaries.choosing import DEFAULT_SOURCE, SOURCES
from conformance.binaries.commands import CONFIG, DRAIN_COMMAND, SCHEDULER_COMMAND
from conformance.binaries.go import GoSource, RaceSource
from conformance.binaries.source import NEWEST
from conformance.configuration.cluster_files import read_cluster_config
from conformance.configuration.flags import parse_component_flags
from conformance.configuration.scheduler_file import read_scheduler_config
from conformance.configuration.settings import Configuration, Settings
from conformance.relay.sidecars import HOSTPATH_FILE

if TYPE_CHECKING:
    from conformance.relay.driver_file import CsiDriver

LOCAL, KIND, EXISTING = "local", "kind", "existing"
SCRIPTED, HOSTPATH, CSI_DRIVER = "scripted", "hostpath", "csi-driver"
BUILD = "build"
_CORES = os.cpu_count() or 1


class ProviderEntry(NamedTuple):
    import_name: str
    """The provider's class as module:name, so that it is imported only when it is used."""
    default_workers: int
    distribution: tuple[str, ...] = ("--dist=worksteal",)
    """The options by which xdist gives cases to workers."""


PROVIDERS = {
    # Scenarios mostly wait, so four workers share a core; but each has a control plane of about 500 MB.
    LOCAL: ProviderEntry("conformance.providers.local.provider:LocalProvider", min(4 * _CORES, 8)),
    # A kind cluster that has had fake nodes has no workers left, so every worker must take cases in order.
    KIND: ProviderEntry(
        "conformance.providers.kind.provider:KindProvider",
        min(2 * _CORES, 4),
        ("--dist=load", "--maxschedchunk=1"),
    ),
    EXISTING: ProviderEntry("conformance.providers.existing.provider:ExistingProvider", 1),
}
OWN = (LOCAL, KIND)
"""The providers that start the control plane themselves."""
_KIND_PROFILES = tuple(sorted(file.stem for file in (CLUSTERS / "kind-profiles").glob("*.yaml")))


def _versions(texts: Sequence[str]) -> tuple[Version, ...]:
    words = (word for text in texts for word in text.replace(",", " ").split() or [text])
    return tuple(dict.fromkeys(map(Version.parse, words)))


Place = Version | Path
"""A release from the --source, or a folder of programs."""


def version_or_folder(text: str) -> Version | Path:
    with suppress(UsageError):
        return Version.parse(text)
    if os.sep not in text and not os.path.lexists(text):
        raise ValueError("is neither a version nor a folder. Write one like 1.33 or ./old/bin.")
    return path_of(text)


def _image(text: str) -> str:
    if not re.fullmatch(r"\w[\w.:/@{}+-]*", text.strip()):
        raise ValueError(f"is not an image. Write one like kindest/node:v1.34.3, or {BUILD}.")
    return text.strip()


def _registry(text: str) -> str:
    registry = re.sub("^https?://", "", text.strip()).rstrip("/")
    # The error does not quote the text, since it may hold a password.
    if not re.fullmatch(r"[\w.-]+(:\d+)?(/[\w.-]+)*", registry):
        raise UsageError(
            "--registry must be a host and maybe a path, such as mirror.example.com/k8s, with no password."
        )
    return registry


def _gate(text: str) -> str:
    gate = text.strip()
    if "=" in gate or "," in gate:
        first = gate.partition(",")[0].partition("=")[0].strip()
        raise UsageError(
            f"--flip-gate takes one gate's name and sets it both ways. Write --flip-gate {first}."
        )
    gate_components(gate)
    return gate


def _scheduler_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", text.strip()):
        raise ValueError("is not a name that a pod can ask for. Write one like my-scheduler.")
    return text.strip()


def _rereadable(text: str) -> str:
    """Copy a pipe, as in <(kubectl get ...), to a file, since workers and child commands read it again."""
    file = path_of(text)
    with suppress(OSError):
        if file.is_fifo() or str(file).startswith(("/dev/stdin", "/dev/fd/", "/proc/self/fd/")):
            # An error about the content names this file.
            copy = Scratch().path / "copy-of-your-pipe"
            copy.write_bytes(file.read_bytes())
            return str(copy)
    return text


@dataclass(frozen=True)
class ClusterOptions:
    """The options that describe a cluster. Each field is an option of `conformance run` and of pytest."""

    # fmt: off
    provider: Annotated[str, Option(
        "--provider",
        f"What makes the cluster. `{LOCAL}`, the default, runs a control plane with fake nodes, `{KIND}` "
        f"has real kubelets, and `{EXISTING}` uses a cluster of yours.",
        choices=tuple(PROVIDERS))] = LOCAL
    versions: Annotated[tuple[Version | None, ...], Option(
        "--kube-version",
        "The release to test, from 1.29 on: 1.34 means its newest patch, and 1.34.3 or 1.38.0-rc.1 means "
        f"exactly that. The default is the newest up to {NEWEST}, and never a pre-release. `run` takes "
        "several for a matrix, repeated or with commas.",
        "VERSION", _versions, repeatable=True)] = (None,)
    """The releases to test. None stands for the default release, or for the one in `bin_dir`."""
    named_source: Annotated[str | None, Option(
        "--source",
        "Take Kubernetes only from conda-forge, from the official downloads, or from a build of its Go "
        "modules. Without it, `conda` is asked first (`release` on Linux other than x86-64), and then the "
        "others.",
        choices=tuple(SOURCES), providers=OWN)] = None
    detects_races: Annotated[bool, Option(
        "--race",
        "With --source go: build the scheduler and the controller manager with Go's race detector, which "
        "needs a C compiler. They run several times slower, so give fewer workers or a --timeout-scale.",
        providers=[LOCAL])] = False
    bin_dir: Annotated[Path | None, Option(
        "--bin-dir",
        "A folder with your own kube-scheduler, kube-controller-manager or kube-apiserver, and optionally "
        "etcd. What it lacks comes from --kube-version, or else from the release of your build. A wrapper "
        "script must pass on its arguments and the output, and a build that reports v0.0.0-master is "
        "refused.",
        "DIR", path_of, providers=OWN)] = None
    upgrade_from: Annotated[Version | Path | None, Option(
        "--upgrade-from",
        "The release or the folder of programs that upgrades start from. It must be of the previous minor "
        "or of the same one. The default is the newest patch of the previous minor.",
        "VERSION|DIR", version_or_folder, providers=OWN)] = None
    named_storage: Annotated[str | None, Option(
        "--storage",
        f"What provides the volumes: the suite's fake provisioner (`{SCRIPTED}`) or the real host-path CSI "
        f"driver. The default is `{HOSTPATH}` on kind, otherwise `{SCRIPTED}`. On the local provider, "
        f"`{HOSTPATH}` needs --csi-bin-dir.",
        choices=(SCRIPTED, HOSTPATH))] = None
    csi_bin_dir: Annotated[Path | None, Option(
        "--csi-bin-dir",
        "A folder with your own hostpathplugin and csi-provisioner, optionally csi-attacher, and for kind "
        "csi-node-driver-registrar.",
        "DIR", path_of, providers=OWN)] = None
    csi_driver: Annotated[Path | None, Option(
        "--csi-driver", "A file that says how to start your own CSI driver. It does not go with --storage.",
        "FILE", path_of, providers=[LOCAL])] = None
    node_image: Annotated[str, Option(
        "--node-image",
        "kind: the node image, in whose name {version} stands for the release. The default is the "
        f"release's kindest/node. `{BUILD}` builds one from --source or --bin-dir.",
        "IMAGE", _image, providers=[KIND])] = ""
    kind_profile: Annotated[str, Option(
        "--kind-profile", "kind: which nodes the cluster has. The default is three-zones.",
        choices=_KIND_PROFILES, providers=[KIND])] = "three-zones"
    registry: Annotated[str | None, Option(
        "--registry",
        "A registry that mirrors the published images. It replaces registry.k8s.io, and is put before "
        "kindest/node.",
        "HOST[/PATH]", _registry, providers=(KIND, EXISTING))] = None
    kubeconfig: Annotated[Path | None, Option(
        "--kubeconfig", "existing: the kubeconfig file. It is required, and never changed.",
        "FILE", path_of, providers=[EXISTING])] = None
    context: Annotated[str, Option(
        "--context", "existing: the context in --kubeconfig. It is required.",
        "NAME", providers=[EXISTING])] = ""
    node_selector: Annotated[str, Option(
        "--node-selector",
        "existing: use only nodes with these labels. In any case, a node must run Linux and be Ready, "
        "uncordoned and untainted.",
        "KEY=VALUE", lambda text: text.strip().rstrip(", "), providers=[EXISTING])] = ""
    storage_class: Annotated[str | None, Option(
        "--storage-class",
        "existing: the StorageClass for cases that need not control provisioning. It must have no "
        "unclaimed volume, which a case's claim could take. Without it, the fake provisioner serves every "
        "case.",
        "NAME", providers=[EXISTING])] = None
    is_disruptive: Annotated[bool, Option(
        "--disruptive",
        "existing: allow cordoning, tainting and labelling nodes, using host ports, and stopping or "
        "crashing the scheduler and the controller manager. The suite undoes its changes afterwards.",
        providers=[EXISTING])] = False
    gates: Annotated[Gates, Option(
        "--feature-gates",
        "Set these gates, except in scenarios that set them themselves. `kube-scheduler:A=true` addresses "
        "one component. On an existing cluster it changes nothing, and only tells the suite the state of "
        "gates that it cannot read.",
        "A=true,B=false",
        parse_gates, format_gates, repeatable=True, may_be_empty=True)] = field(default_factory=dict)
    flip_gate: Annotated[str | None, Option(
        "--flip-gate",
        "Run each case with this gate off and on, list the outcomes that differ, and add "
        "lifecycle.gate-flip, which flips it on a live cluster. `kube-scheduler:NAME` addresses one "
        "component. A locked or unknown gate is refused, and the gates that it depends on go in "
        "--feature-gates.",
        "NAME", _gate, providers=OWN)] = None
    is_stock: Annotated[bool, Option(
        "--stock",
        "Use Kubernetes' default timers, rate limits, controllers and admission plugins, and not the "
        "suite's faster tuning. Your own configuration implies this.",
        providers=OWN)] = False
    cluster_config: Annotated[Settings | None, Option(
        "--cluster-config",
        "Your kubeadm ClusterConfiguration (v1beta3 or v1beta4, also in its ConfigMap), kind config, or "
        "static pod manifests in a file or a folder. The suite takes its flags and gates, but not its "
        "release, addresses or paths. A file may be a pipe, unless workers run on other machines.",
        "PATH", lambda text: read_cluster_config(_rereadable(text)), providers=OWN)] = None
    scheduler_config: Annotated[Settings | None, Option(
        "--scheduler-config",
        "Your KubeSchedulerConfiguration (v1), also in a ConfigMap or from a pipe. It replaces any in "
        "--cluster-config.",
        "FILE", lambda text: read_scheduler_config(_rereadable(text)), providers=OWN)] = None
    component_flags: Annotated[tuple[Settings, ...], Option(
        "--component-flag",
        "A flag for kube-apiserver, kube-scheduler or kube-controller-manager, as if at the end of its "
        "command line.",
        "COMPONENT:--flag=value", parse_component_flags, repeatable=True, providers=OWN)] = ()
    scheduler_name: Annotated[str, Option(
        "--scheduler-name",
        "The schedulerName that pods ask for. It chooses one of your profiles, or renames the default one. "
        "The default is default-scheduler, or your first profile if none has that name.",
        "NAME", _scheduler_name)] = ""
    scheduler_command: Annotated[tuple[str, ...], Option(
        "--scheduler-command",
        "Run your own scheduler instead of kube-scheduler, with no shell and anew for each case. The "
        "command needs {kubeconfig}, an administrator's kubeconfig, or {config}, a "
        "KubeSchedulerConfiguration that names it. It must stay in the foreground and elect no leader, and "
        "you should turn its ports off.",
        "'CMD {kubeconfig}'", SCHEDULER_COMMAND.parse, SCHEDULER_COMMAND.as_written, providers=OWN)] = ()
    drain_command: Annotated[tuple[str, ...], Option(
        "--drain-command",
        "rollout: drain each node with this command, and not with `conformance drain`. It runs with no "
        "shell, finds the cluster in KUBECONFIG, must move a pod at least once a minute, and exits 0 when "
        "the node is safe to remove. The report shows the command, so pass secrets in the environment.",
        "'CMD {node}'", DRAIN_COMMAND.parse, DRAIN_COMMAND.as_written, providers=[LOCAL])] = ()
    autoscaler: Annotated[Path | None, Option(
        "--autoscaler", "autoscaling: your Cluster Autoscaler, built with its kwok provider.",
        "FILE", path_of, providers=[LOCAL])] = None
    timeout_scale: Annotated[float, Option(
        "--timeout-scale",
        f"Multiply the suite's time limits, such as the {Timeouts.wait_s} s of a wait and the "
        f"{Timeouts.start_s} s of a component's start. The time allowed for Kubernetes' own timers stays "
        "the same. The default is 1.",
        "X", number_between(0.001, 1000, ""), "{:g}".format)] = 1
    # fmt: on

    @property
    def required_source(self) -> str | None:
        """The only source that may supply Kubernetes, or None if any may."""
        return RaceSource.name if self.detects_races else self.named_source

    @property
    def source(self) -> str:
        """The source that is asked first."""
        return self.required_source or DEFAULT_SOURCE

    @property
    def storage(self) -> str:
        if self.csi_driver:
            return CSI_DRIVER
        return self.named_storage or (HOSTPATH if self.provider == KIND else SCRIPTED)

    def read_driver(self) -> "CsiDriver | None":
        if self.storage == SCRIPTED:
            return None
        # Imported here so that runs with no real CSI driver do not spend time building its pydantic model.
        from conformance.relay.driver_file import read_driver

        return read_driver(self.csi_driver or HOSTPATH_FILE)

    @property
    def images(self) -> Images:
        return Images(self.registry)

    def for_release(self, version: Version) -> "ClusterOptions":
        """Return these options with --cluster-config as this release would read it."""
        if self.cluster_config and self.cluster_config.superseded:
            since, later = self.cluster_config.superseded
            if version.at_least(since):
                return replace(self, cluster_config=later)
        return self

    @cached_property
    def configuration(self) -> Configuration:
        cluster = self.cluster_config
        if cluster and self.scheduler_command:
            cluster = cluster.for_other_scheduler(self.writes_scheduler_config)
        given = Configuration.of(
            self.is_stock, cluster, self.scheduler_config, self.component_flags, self.scheduler_name
        )
        plugins = cluster_data("settings")["left_out_admission_plugins"]
        named = [*self.gates, *filter(None, [self.flip_gate])]
        return given.without(named, plugins["always"] | plugins.get(self.provider, {}))

    @property
    def all_gates(self) -> Gates:
        """Return the gates from the user's configuration and from --feature-gates."""
        return {**self.configuration.settings.gates, **self.gates}

    @property
    def writes_scheduler_config(self) -> bool:
        return not self.scheduler_command or any(CONFIG in word for word in self.scheduler_command)

    @property
    def timeouts(self) -> Timeouts:
        configuration = self.configuration
        is_tuned = not configuration.is_stock and self.writes_scheduler_config
        timers_s = 0 if is_tuned else configuration.longest_backoff_s + configuration.claim_sync_s
        return Timeouts().scaled(self.timeout_scale).following(timers_s)

    def check(self) -> None:
        """Refuse options that contradict each other."""
        if self.bin_dir and len(self.versions) > 1:
            raise UsageError("--bin-dir holds one release. Give at most one --kube-version with it.")
        if self.detects_races and self.bin_dir:
            raise UsageError(
                "--race builds nothing in --bin-dir. Leave out --race: if your programs were built with the "
                "race detector, the suite reports their data races anyway."
            )
        if self.detects_races and self.named_source != GoSource.name:
            raise UsageError("--race builds Kubernetes from its Go modules. Add --source go.")
        if self.flip_gate and gate_name(self.flip_gate) in map(gate_name, self.gates):
            raise UsageError(f"{self.flip_gate} is to be turned off and on. Take it out of --feature-gates.")
        if self.scheduler_config and not self.writes_scheduler_config:
            raise UsageError(
                f"--scheduler-command has no {CONFIG}, so your scheduler would not get --scheduler-config. "
                f"Add --config={CONFIG} to it."
            )
        origins = [each.origin for each in self.component_flags]
        if self.scheduler_command and any(origin.startswith(f"{SCHEDULER}:") for origin in origins):
            raise UsageError(
                f"{SCHEDULER} does not run, since --scheduler-command replaces it. Move the flag from "
                "--component-flag into that command."
            )
        if self.scheduler_command and self.flip_gate:
            raise UsageError("The suite cannot flip a gate of --scheduler-command. Run once for each value.")
        self.configuration.check()
        if self.csi_driver and self.named_storage:
            raise UsageError("--csi-driver already chooses what provides the volumes. Leave out --storage.")
        if self.storage == SCRIPTED and self.csi_bin_dir:
            raise UsageError(
                "--csi-bin-dir is for --storage hostpath or --csi-driver. Add one, or leave it out."
            )
        if self.storage == HOSTPATH and self.provider == LOCAL and not self.csi_bin_dir:
            raise UsageError(
                "--storage hostpath runs programs here, not images. Name a folder that holds hostpathplugin "
                "and csi-provisioner in --csi-bin-dir, or use --provider kind."
            )
        if self.provider != EXISTING:
            return
        if not (self.kubeconfig and self.context):
            raise UsageError(
                "--provider existing needs both --kubeconfig FILE and --context NAME. It never uses a "
                "default, so that it cannot touch a cluster by accident."
            )
        if len(self.versions) > 1:
            raise UsageError("An existing cluster runs one release. Give at most one --kube-version with it.")
        if self.storage == HOSTPATH:
            raise UsageError(
                "The suite installs no driver on an existing cluster. Name a StorageClass in --storage-class."
            )
