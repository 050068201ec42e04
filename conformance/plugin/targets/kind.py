"""A node image, and the programs that run on its control plane: its own, unless the user names others."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.base.gates import ETCD, SCHEDULER, Gates
from conformance.base.versions import Version, newest
from conformance.binaries.cache import Say
from conformance.binaries.csi import CsiPrograms
from conformance.binaries.images import node_image
from conformance.binaries.images.image_programs import programs_folder
from conformance.binaries.programs import Program, Programs
from conformance.binaries.resolve import resolve
from conformance.plugin.case import Case
from conformance.plugin.options import BUILD, HOSTPATH
from conformance.plugin.settings import Settings
from conformance.plugin.targets.programs import ProgramsTarget
from conformance.providers.abilities import REAL_NODES_LACK
from conformance.providers.cluster import ClusterSpec, Release
from conformance.providers.kind.cluster import KindOptions
from conformance.providers.kind.provider import KindProvider
from conformance.providers.kind.tool import check_can_start, find_kind
from conformance.relay.hostpath import ALL

_VERSION = "{version}"


class KindTarget(ProgramsTarget):
    _lacks = REAL_NODES_LACK

    def __init__(self, settings: Settings, wanted: Version | None, say: Say) -> None:
        csi = CsiPrograms.probe(settings.csi_bin_dir, ALL) if settings.csi_bin_dir else None
        self._options = KindOptions(
            find_kind(say), settings.kind_profile, settings.images, settings.storage == HOSTPATH, csi
        )
        self._images: dict[Release, str] = {}
        super().__init__(settings, wanted, say)
        check_can_start(self._options.kind, self.version)

    def provider(self, owner: str) -> KindProvider:
        return KindProvider(owner, self._settings.start_timeout_s, self._options)

    def _spec(self, case: Case, own: Gates) -> ClusterSpec:
        """A kubelet must not be newer than its API server, so an upgrade runs on the older nodes."""
        spec = super()._spec(case, own)
        return dataclasses.replace(spec, node_image=self._images[spec.starts_on])

    def _resolve(self, wanted: Version | None, folder: Path | None, is_previous: bool) -> Programs:
        settings, release = self._settings, Release.PREVIOUS if is_previous else Release.CURRENT
        option = "--upgrade-from" if is_previous else "--bin-dir"
        if settings.node_image == BUILD:
            programs = resolve(wanted, folder, self._say, settings.source, None, option)
            self._images[release] = node_image.build(programs, folder, settings.source, {}, self._say)
            return programs
        if not (folder or settings.source_is_given):
            self._images[release] = self._image_for(wanted, is_previous)
            return _programs_of(self._images[release], wanted, self._say)
        programs = resolve(wanted, folder, self._say, settings.source, None, option)
        self._images[release] = self._image_for(programs[SCHEDULER].version.whole_minor(), is_previous)
        # kubeadm has started etcd's data with the image's own.
        return {**programs, ETCD: Program.probe(programs_folder(self._images[release], self._say) / ETCD)}

    def _image_for(self, wanted: Version | None, is_previous: bool) -> str:
        given = self._settings.node_image or ""
        if given and _VERSION not in given and not is_previous:
            return given
        version = wanted if wanted and wanted.patch is not None else _published(wanted)
        return (
            given.replace(_VERSION, str(version))
            if _VERSION in given
            else self._settings.images.node(version)
        )


def build_images(settings: Settings, say: Say) -> Iterator[str]:
    """Afterwards a run on one of them needs no network."""
    csi = CsiPrograms.probe(settings.csi_bin_dir, ALL).paths if settings.csi_bin_dir else {}
    find_kind(say)
    for wanted in settings.versions:
        programs = resolve(wanted, settings.bin_dir, say, settings.source)
        yield node_image.build(programs, settings.bin_dir, settings.source, csi, say)


def _programs_of(image: str, wanted: Version | None, say: Say) -> Programs:
    programs = resolve(None, programs_folder(image, say), say)
    if wanted and not wanted.covers(programs[SCHEDULER].version):
        raise UsageError(
            f"Kubernetes {wanted} was asked for, but {image} has {programs[SCHEDULER].version}. "
            "Leave out --kube-version to test what the image holds."
        )
    return programs


def _published(minor: Version | None) -> Version:
    listed = map(Version.parse, cluster_data("images")["node_versions"])
    if found := newest(each for each in listed if not minor or minor.covers(each)):
        return found
    raise UsageError(
        f"The suite knows of no published node image of {minor}. Name the patch release too, "
        f"or have an image built with --node-image {BUILD}."
    )
