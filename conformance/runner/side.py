"""Defines a side: one of the two Kubernetes releases or builds in a comparison, with the user's settings."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from conformance.base.components import KUBE_COMPONENTS
from conformance.base.errors import UsageError
from conformance.base.gates import Gates
from conformance.base.options import to_arguments
from conformance.base.versions import Version
from conformance.binaries.cache import Say
from conformance.binaries.choosing import stand_in_for
from conformance.binaries.programs import Programs, from_folder, is_one_release
from conformance.binaries.resolve import resolve
from conformance.plugin.config import RunConfig
from conformance.providers.local.provider import LocalProvider
from conformance.providers.options import KIND, ClusterOptions, Place
from conformance.providers.provider import provider_for
from conformance.providers.spec import ClusterSpec


@dataclass(frozen=True)
class Side:
    name: str
    config: RunConfig
    """The options for this side's clusters. They include no case selection and no --out."""
    provider: LocalProvider
    vendors_version: Version | None = None
    """The version that the user named or the snapshot has, if an upstream release runs in its place."""
    kind_config: RunConfig | None = None
    """With --provider kind, the options for scenarios. `config` then serves the steps that stay local."""

    @classmethod
    def of(cls, config: RunConfig, say: Say, name: str = "") -> Self:
        """Fetch the programs, and check the user's settings against them. No cluster is started."""
        asked = config.cluster
        options = _for_local(asked) if asked.provider == KIND else asked
        provider = LocalProvider(options, options.versions[0], say)
        pinned = RunConfig(
            cluster=replace(options, versions=(provider.pinned_version,)),
            defects_files=config.defects_files,
            invariant_files=config.invariant_files,
            case_timeout_s=config.case_timeout_s,
            # `arguments` lists every option, so a child command must read no settings file.
            settings_file=Path(os.devnull),
        )
        if not is_one_release(provider.programs):
            raise UsageError(
                f"{options.bin_dir} gives programs of different releases: {provider.release_name}. A verdict "
                "is about one release, so use only that release's programs."
            )
        title = provider.release_name
        if provider.partly_own:
            own = " and ".join(map(str, from_folder(provider.programs)))
            title = f"{provider.pinned_version} with {own}"
        folder = f" in {Path(*options.bin_dir.parts[-2:])}" if options.bin_dir else ""
        side = cls(name or f"{title}{folder}", pinned, provider)
        if asked.provider != KIND:
            return side
        # Naming the source makes kind run these very programs, and not those of its node image.
        on_kind = replace(
            asked, versions=pinned.cluster.versions, named_source=side.source or asked.named_source
        )
        # This gets the images, and fails now if the machine cannot run kind.
        provider_for(on_kind, provider.pinned_version, say)
        return replace(side, kind_config=replace(pinned, cluster=on_kind))

    @property
    def for_scenarios(self) -> Self:
        """This side, with the provider that the user chose."""
        return replace(self, config=self.kind_config or self.config)

    @property
    def version(self) -> Version:
        return self.provider.version

    @property
    def stands_for(self) -> Version:
        """The upstream release that the user has or will have. Its listed defects are the ones that count."""
        return self.vendors_version.upstream if self.vendors_version else self.version

    @property
    def source(self) -> str:
        return self.provider.sources.get(str(self.version), "")

    @property
    def programs(self) -> Programs:
        return self.provider.programs

    @property
    def place(self) -> Place:
        return self.config.cluster.bin_dir or self.version

    @property
    def spec(self) -> ClusterSpec:
        """The ClusterSpec for a case that needs no gates or configuration beyond the user's settings."""
        options = self.config.cluster.for_release(self.version)
        return ClusterSpec(options, run_gates=options.all_gates)

    @property
    def arguments(self) -> list[str]:
        return to_arguments(self.config, joined=True)

    def named_as(self, asked: Place | None) -> Self:
        """Record the version that the user named, if this side only stands in for it."""
        if not isinstance(asked, Version) or asked.covers(self.version):
            return self
        return replace(self, name=f"{asked} (run as {self.version})", vendors_version=asked)

    def has_programs_of(self, other: "Side") -> bool:
        return all(self.programs[name].path.samefile(other.programs[name].path) for name in KUBE_COMPONENTS)


def _for_local(options: ClusterOptions) -> ClusterOptions:
    of_kind = ("provider", "node_image", "kind_profile", "registry", "named_storage", "csi_bin_dir")
    return replace(options, **{name: getattr(ClusterOptions(), name) for name in of_kind})


def names_of(old: Side, new: Side) -> tuple[str, str]:
    """Return the sides' names. Two builds of one version are named by as much of their folders as differs."""
    folders = [each.place for each in (old, new) if isinstance(each.place, Path)]
    if old.version != new.version or len(set(folders)) < 2:
        return old.name, new.name
    common = Path(os.path.commonpath(folders)).parent
    first, second = (f"{old.version} in {each.relative_to(common)}" for each in folders)
    return first, second


def at(config: RunConfig, place: Place) -> RunConfig:
    wanted, folder = (None, place) if isinstance(place, Path) else (place, None)
    return replace(config, cluster=replace(config.cluster, versions=(wanted,), bin_dir=folder))


def with_gates(config: RunConfig, gates: Gates) -> RunConfig:
    return replace(config, cluster=replace(config.cluster, gates={**config.cluster.gates, **gates}))


def without_settings(config: RunConfig, place: Place, option: str, say: Say) -> RunConfig:
    """Fetch the release or folder `place`, given as `option`. Return its RunConfig, without user settings.

    A vendor's version, such as 1.34.2-gke.1000, gives the release that stands in for it.
    """
    source = config.cluster.named_source
    if isinstance(place, Version) and place != place.upstream:
        asked, place = place, stand_in_for(place, source, say)
        if place != asked:
            say(f"{option} {asked} runs as upstream Kubernetes {place}.")
    options = at(RunConfig(cluster=ClusterOptions(named_source=source)), place).cluster
    programs = resolve(options.versions[0], options.bin_dir, say, source, folder_option=option)
    found = options.bin_dir or programs[KUBE_COMPONENTS[0]].version
    return at(RunConfig(cluster=options), found)
