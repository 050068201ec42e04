"""Reads kubeadm's ClusterConfiguration, and the kind configuration from which kind makes one."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from conformance.api.kinds import Object
from conformance.base.components import ETCD
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError, did_you_mean
from conformance.configuration.documents import embedded, maps_in, part
from conformance.configuration.flags import settings_of
from conformance.configuration.settings import Settings

CLUSTER_CONFIGURATION = "ClusterConfiguration"

_HEAD = ("apiVersion", "kind", "metadata")
_KUBEADM_KEYS = (
    *("caCertificateValidityPeriod", "certificateValidityPeriod", "certificatesDir", "clusterName"),
    *("controlPlaneEndpoint", "dns", "encryptionAlgorithm", "etcd", "featureGates", "imageRepository"),
    *("kubernetesVersion", "networking", "proxy"),
)
_SECTION_KEYS = ("certSANs", "extraEnvs", "extraVolumes", "timeoutForControlPlane")
_PATCHES, _JSON_PATCHES = "kubeadmConfigPatches", "kubeadmConfigPatchesJSON6902"
_KIND_KEYS = ("name", "nodes", "networking", "containerdConfigPatches", "containerdConfigPatchesJSON6902")


def kubeadm_settings(document: Object, file: Path) -> Settings:
    versions = cluster_data("settings")["kubeadm"]["versions"]
    if document.get("apiVersion") not in versions:
        raise UsageError(
            f"{file}: Its {CLUSTER_CONFIGURATION} must have apiVersion {' or '.join(versions)}. "
            "`kubeadm config migrate` converts an older one."
        )
    return _patched([document], {}, file)


def kind_settings(document: Object, file: Path, kubeadm_version: str) -> Settings:
    """Return the settings for the releases on which kind uses this version of kubeadm's API."""
    taken = ("featureGates", "runtimeConfig", _PATCHES, _JSON_PATCHES)
    replaced = _other_keys(document, taken, _KIND_KEYS, file)
    nodes = [each for each in maps_in(document, "nodes", file) if each.get("role") != "worker"]
    patches: list[Object] = []
    for owner in (document, *nodes[:1]):
        if any(_applies(_target_of(each), kubeadm_version) for each in maps_in(owner, _JSON_PATCHES, file)):
            raise UsageError(
                f"{file}: The suite does not apply {_JSON_PATCHES}. Write the change under {_PATCHES}, or "
                "name the cluster's static pod manifests."
            )
        for text in part(owner, _PATCHES, list, file):
            patches += embedded(Path(f"{file}, {_PATCHES}"), str(text).encode())
    gates, served = (_pairs(part(document, key, dict, file)) for key in ("featureGates", "runtimeConfig"))
    common = {
        section: {"feature-gates": gates} for section in cluster_data("settings")["kubeadm"]["sections"]
    }
    if served:
        common["apiServer"]["runtime-config"] = served
    own = [each for each in patches if _applies(each, kubeadm_version)]
    replaced += [_title(each) for each in patches if each not in own]
    return _patched(own, common, file) + Settings(replaced=tuple(f"kind {each}" for each in replaced))


def _applies(patch: Object, kubeadm_version: str) -> bool:
    """Tell whether kind would apply the patch. A patch with no apiVersion applies to every version."""
    is_for_version = not patch.get("apiVersion") or patch["apiVersion"] == kubeadm_version
    return patch.get("kind") == CLUSTER_CONFIGURATION and is_for_version


def _target_of(json_patch: Object) -> Object:
    parts = (str(json_patch[key]) for key in ("group", "version") if json_patch.get(key))
    return {"kind": json_patch.get("kind"), "apiVersion": "/".join(parts)}


def _title(patch: Object) -> str:
    if patch.get("kind") != CLUSTER_CONFIGURATION:
        return f"patch of {patch.get('kind')}"
    return f"patch for {patch['apiVersion']}, which kind does not apply to this release"


def _patched(documents: list[Object], common: Mapping[str, Mapping[str, str]], file: Path) -> Settings:
    """Return the settings of all documents. An extra argument overrides kubeadm's flag, and earlier ones."""
    data, settings = cluster_data("settings")["kubeadm"], Settings()
    replaced = [key for each in documents for key in _other_keys(each, data["sections"], _KUBEADM_KEYS, file)]
    for section, component in data["sections"].items():
        flags = list({**data["flags"][component], **common.get(section, {})}.items())
        for own in (part(each, section, dict, file) for each in documents):
            replaced += [f"{section}.{key}" for key in _other_keys(own, ("extraArgs",), _SECTION_KEYS, file)]
            extra = list(_extra_arguments(own, file))
            flags = [each for each in flags if each[0] not in dict(extra)] + extra
        settings += settings_of(component, flags)
    of_etcd = {(ETCD, name): None for each in documents for name in _etcd_flags(each, file)}
    return settings + Settings(replaced=tuple(f"kubeadm {each}" for each in replaced), withheld=of_etcd)


def _etcd_flags(document: Object, file: Path) -> list[str]:
    """Return the names of etcd's extra flags, unless the file pins an etcd that an upgrade would keep."""
    local = part(part(document, "etcd", dict, file), "local", dict, file)
    return [] if local.get("imageTag") else [name for name, _ in _extra_arguments(local, file)]


def _extra_arguments(section: Object, file: Path) -> Iterator[tuple[str, str]]:
    """Yield the names and values in `extraArgs`, which is a map in v1beta3 and a list in v1beta4."""
    if isinstance(section.get("extraArgs"), dict):
        entries = [{"name": name, "value": value} for name, value in section["extraArgs"].items()]
    else:
        entries = maps_in(section, "extraArgs", file)
    for entry in entries:
        if (
            "name" not in entry
            or entry.keys() - {"name", "value"}
            or isinstance(entry.get("value"), dict | list)
        ):
            raise UsageError(f'{file}: Write each of extraArgs like `- {{name: kube-api-qps, value: "50"}}`.')
        yield str(entry["name"]).lstrip("-"), _text(entry.get("value"))


def _other_keys(parent: Object, taken: Collection[str], known: Collection[str], file: Path) -> list[str]:
    """Return the keys that the suite does not take. Refuse a misspelt key, whose settings would be lost."""
    others = [key for key, value in parent.items() if key not in (*taken, *_HEAD) and value]
    if unknown := [str(key) for key in others if key not in known]:
        raise UsageError(
            f"{file}: There is no field {unknown[0]}.{did_you_mean(unknown[0], [*taken, *known])}"
        )
    return others


def _pairs(values: Object) -> str:
    return ",".join(f"{key}={_text(value)}" for key, value in values.items())


def _text(value: object) -> str:
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)
