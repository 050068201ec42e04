"""Chooses kind's node image. The control plane comes from that image, or from --bin-dir or --source.

With --bin-dir or --source, the image is the one of those programs' minor version, and still supplies etcd and
the kubelets. With --node-image build, the image is built from those programs. `{version}` in --node-image
stands for the release, so that one name also covers the older release of an upgrade.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from conformance.base.components import ETCD, SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.errors import CannotRun, SetupError, UsageError
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.folder import CsiPrograms
from conformance.binaries.images import building
from conformance.binaries.images.docker import carried_images, pinned_or_tagged, programs_folder, pull
from conformance.binaries.programs import Program, Programs
from conformance.binaries.resolve import resolve, resolve_kubernetes, source_of
from conformance.providers.abilities import OF_FAKE_NODES, Ability, because, require
from conformance.providers.kind import machine
from conformance.providers.kind.cluster import KindCluster
from conformance.providers.kind.kubeadm import WITH_KUBEADM, KubeadmCluster
from conformance.providers.options import BUILD, ClusterOptions
from conformance.providers.own import OwnClusterProvider
from conformance.providers.plane import ControlPlane
from conformance.providers.pool import ClusterPool
from conformance.providers.spec import ClusterSpec, Release
from conformance.relay.sidecars import ATTACHER, ON_KIND

_VERSION = "{version}"
# With this many workers, a cluster has enough for the scenarios that need more than three.
_MANY = 6
_OF_OWN_PLANE = (
    *(Ability.RESTART_COMPONENT, Ability.TRACE_SCHEDULER, Ability.DETECT_STALL, Ability.INJECT_FAULT),
    *(Ability.HOLD_FILTER, Ability.ASK_SCHEDULER, Ability.SECOND_SCHEDULER),
)


class KindProvider(OwnClusterProvider):
    def __init__(self, options: ClusterOptions, wanted: Version | None, say: Say) -> None:
        self.lacks = because("only --provider local runs --autoscaler", Ability.AUTOSCALE)
        self._csi = CsiPrograms.probe(options.csi_bin_dir, ON_KIND, ATTACHER) if options.csi_bin_dir else None
        self._driver, self._kind = options.read_driver(), machine.find_kind(say)
        machine.require_bind_mounts()
        self._images: dict[Release, str] = {}
        self._carried: set[Release] = set()
        self._pull_once = cache(self._pull_driver)
        super().__init__(options, wanted, say)
        machine.check_can_start(self._kind, self.version)
        # The driver is pulled now, so that no case's time limit has to cover a download.
        self._pull_once(self._images[Release.CURRENT])

    def pool(self, owner: str) -> ClusterPool:
        return ClusterPool(self._create, owner, restarts_for_gates=True)

    def departures(self, spec: ClusterSpec) -> list[str]:
        # Here a controller lifts a taint from each node that a step creates, and that can wake a pod.
        own = ["--provider kind"] if Ability.RUN_STEPS in spec.needs else []
        return [*super().departures(spec), *own]

    def _create(self, spec: ClusterSpec) -> ControlPlane:
        return (KubeadmCluster if Ability.RUN_KUBEADM in spec.needs else KindCluster)(self._kind, spec)

    def _complete(self, spec: ClusterSpec) -> ClusterSpec:
        """Add the images, and give the case real nodes unless it needs what only fake nodes can do."""
        spec = super()._complete(spec)
        spec = replace(spec, node_images=dict(self._images), carried_releases=frozenset(self._carried))
        csi_images, pulled = self._pull_once(spec.node_image)
        spec = replace(spec, driver=self._driver, csi=self._csi, csi_images=csi_images, pulled_images=pulled)
        if spec.declares_all_needs:
            # The suite's own cases want a cluster only to crash a component, and here a restart mends that.
            spec = replace(spec, needs=spec.needs - {Ability.OWN_CLUSTER})
        of_fakes = self._needing_fake_nodes(spec)
        if spec.needs & of_fakes:
            # An image runs only on a real node, so fake nodes have a real driver only with --csi-bin-dir.
            spec = replace(spec, driver=self._driver if self._csi else None, csi_images=())
            lacks = because("this case has fake nodes", Ability.RESTART_KUBELET, Ability.RUN_KUBEADM)
        else:
            spec = replace(spec, has_real_nodes=True)
            lacks = because("a scenario gets fake nodes only if it declares that in `needs`", *of_fakes)
        if Ability.RUN_KUBEADM in spec.needs:
            lacks |= because(WITH_KUBEADM, *_OF_OWN_PLANE)
            if self._options.scheduler_command:
                raise CannotRun(f"Needs kube-scheduler and not --scheduler-command, since {WITH_KUBEADM}.")
        require(spec.needs, lacks)
        return replace(spec, lacks={**lacks, **spec.lacks})

    def _needing_fake_nodes(self, spec: ClusterSpec) -> set[Ability]:
        needing = set(OF_FAKE_NODES)
        if not spec.has_real_attacher:
            needing.add(Ability.SCRIPT_ATTACHER)
        if len(cluster_data(f"kind-profiles/{spec.options.kind_profile}")["nodes"]) <= _MANY:
            needing.add(Ability.MANY_NODES)
        if Ability.SIZE_NODE in spec.needs:
            # The scheduler scores the drivers' pods too, and they weigh differently on nodes of each size.
            needing.add(Ability.EVEN_NODES)
        return needing

    def _pull_driver(self, node_image: str) -> tuple[Sequence[str], tuple[str, ...]]:
        """Pull the CSI images that the node image lacks. Return the programs at hand, and those images."""
        if self._csi or not self._driver:
            return (), ()
        carried, pulled = carried_images(node_image), list[str]()
        for program in (*ON_KIND, ATTACHER):
            if (name := self._options.images.csi(program)) in carried:
                continue
            try:
                pull(name, self._say, "give --csi-bin-dir or --storage scripted")
            except SetupError as error:
                if self._options.node_image in ("", BUILD):
                    raise
                effect = "The attacher will be fake."
                if program != ATTACHER:
                    effect = f"Unless {node_image} holds the driver, it will not start. {effect}"
                self._say(f"Warning: {error}\n{effect}")
                return ON_KIND, tuple(pulled)
            pulled.append(name)
        return (*ON_KIND, ATTACHER), tuple(pulled)

    def _resolve(self, wanted: Version | None, folder: Path | None, is_previous: bool) -> Programs:
        options, say = self._options, self._say
        option = "--upgrade-from" if is_previous else "--bin-dir"
        if options.node_image == BUILD:
            programs = resolve(wanted, folder, say, options.required_source, None, option)
            image = building.node_image(programs, folder, source_of(programs, options.source), {}, say)
        elif folder or options.named_source:
            programs = resolve_kubernetes(wanted, folder, say, options.required_source, option)
            image = self._image_for(programs[SCHEDULER].version.whole_minor(), is_previous)
            # etcd must be the image's own, because kubeadm has already written its data with that one.
            programs = {**programs, ETCD: Program.probe(programs_folder(image, say) / ETCD)}
        else:
            image = self._image_for(wanted, is_previous)
            programs = resolve(None, programs_folder(image, say), say)
            if wanted and not wanted.covers(programs[SCHEDULER].version):
                raise UsageError(
                    f"Kubernetes {wanted} was asked for, but {image} has {programs[SCHEDULER].version}. "
                    "Leave out --kube-version to test what the image holds."
                )
        release = Release.PREVIOUS if is_previous else Release.CURRENT
        self._images[release] = image
        if options.node_image == BUILD or not (folder or options.named_source):
            self._carried.add(release)
        return programs

    def _image_for(self, wanted: Version | None, is_previous: bool) -> str:
        given = self._options.node_image
        if given and _VERSION not in given and not is_previous:
            return given
        if not wanted or wanted.patch is None:
            wanted = machine.published_release(self._kind, wanted)
        machine.check_can_start(self._kind, wanted)
        if _VERSION in given:
            return given.replace(_VERSION, str(wanted))
        return pinned_or_tagged(self._options.images.node(wanted), self._say)


def build_images(options: ClusterOptions, say: Say) -> Iterator[str]:
    """Build a node image for each release and yield its name. A run on such an image needs no network."""
    csi = CsiPrograms.probe(options.csi_bin_dir, ON_KIND, ATTACHER).paths if options.csi_bin_dir else {}
    machine.find_kind(say)
    for wanted in options.versions:
        programs = resolve(wanted, options.bin_dir, say, options.required_source)
        yield building.node_image(programs, options.bin_dir, source_of(programs, options.source), csi, say)
