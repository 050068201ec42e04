"""Chooses kind's node image. The control plane comes from that image, or from --bin-dir or --source."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from conformance.base.components import ETCD, SCHEDULER
from conformance.base.errors import SetupError, UsageError
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.folder import CsiPrograms
from conformance.binaries.images import building
from conformance.binaries.images.docker import carried_images, pinned_or_tagged, programs_folder, pull
from conformance.binaries.programs import Program, Programs
from conformance.binaries.resolve import resolve, resolve_kubernetes, source_of
from conformance.providers.abilities import REAL_NODES_LACK
from conformance.providers.kind import machine
from conformance.providers.kind.cluster import KindCluster
from conformance.providers.options import BUILD, ClusterOptions
from conformance.providers.own import OwnClusterProvider
from conformance.providers.pool import ClusterPool
from conformance.providers.spec import ClusterSpec, Release
from conformance.relay.sidecars import ALL

_VERSION = "{version}"


class KindProvider(OwnClusterProvider):
    lacks = REAL_NODES_LACK

    def __init__(self, options: ClusterOptions, wanted: Version | None, say: Say) -> None:
        self._csi = CsiPrograms.probe(options.csi_bin_dir, ALL) if options.csi_bin_dir else None
        self._driver, self._kind = options.read_driver(), machine.find_kind(say)
        machine.require_bind_mounts()
        self._images: dict[Release, str] = {}
        self._pull_once = cache(self._pull_driver)
        super().__init__(options, wanted, say)
        machine.check_can_start(self._kind, self.version)
        # The driver is pulled now, so that no case's time limit has to cover a download.
        self._pull_once(self._images[Release.CURRENT])

    def pool(self, owner: str) -> ClusterPool:
        return ClusterPool(partial(KindCluster, self._kind), owner, restarts_for_gates=True)

    def _complete(self, spec: ClusterSpec) -> ClusterSpec:
        """Add the images. An upgrade uses the old node image: no kubelet may be newer than the API server."""
        spec = super()._complete(spec)
        image = self._images[spec.starts_on]
        pulled = self._pull_once(image)
        return replace(spec, driver=self._driver, csi=self._csi, node_image=image, pulled_images=pulled)

    def _pull_driver(self, node_image: str) -> tuple[str, ...]:
        """Pull the CSI driver's images that this node image lacks, and return their names."""
        if self._csi or not self._driver:
            return ()
        lacking = sorted(set(map(self._options.images.csi, ALL)) - carried_images(node_image))
        try:
            for name in lacking:
                pull(name, self._say, "give --csi-bin-dir or --storage scripted")
        except SetupError as error:
            if self._options.node_image in ("", BUILD):
                raise
            self._say(f"Warning: {error}\nUnless {node_image} holds the driver, it will not start.")
            return ()
        return tuple(lacking)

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
        self._images[Release.PREVIOUS if is_previous else Release.CURRENT] = image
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
    csi = CsiPrograms.probe(options.csi_bin_dir, ALL).paths if options.csi_bin_dir else {}
    machine.find_kind(say)
    for wanted in options.versions:
        programs = resolve(wanted, options.bin_dir, say, options.required_source)
        yield building.node_image(programs, options.bin_dir, source_of(programs, options.source), csi, say)
