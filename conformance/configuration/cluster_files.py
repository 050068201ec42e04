"""Reads --cluster-config, which names a kubeadm or kind configuration, or static pod manifests."""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PurePosixPath

from conformance.api.kinds import Object
from conformance.base.components import ETCD, KUBE_COMPONENTS
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError, did_you_mean
from conformance.base.options import path_of
from conformance.base.versions import Version
from conformance.configuration import scheduler_file
from conformance.configuration.documents import documents_in, embedded, maps_in, part
from conformance.configuration.flags import flags_in, settings_of
from conformance.configuration.settings import Settings

_WHOLE = "the control plane"
_SUFFIXES = (".yaml", ".yml", ".json", ".manifest")
_IN_A_SCRIPT = re.compile(rf"(^|[\s/])({'|'.join(KUBE_COMPONENTS)})\s")
_SHELL_OPERATOR = re.compile(r"\d*[<>|&;]")
_VARIABLE = re.compile(r"\$[({]?[\w@*]+[)}]?")

_KUBEADM_KIND = "ClusterConfiguration"
_HEAD = ("apiVersion", "kind", "metadata")
_KUBEADM_KEYS = (
    *("caCertificateValidityPeriod", "certificateValidityPeriod", "certificatesDir", "clusterName"),
    *("controlPlaneEndpoint", "dns", "encryptionAlgorithm", "etcd", "featureGates", "imageRepository"),
    *("kubernetesVersion", "networking", "proxy"),
)
_SECTION_KEYS = ("certSANs", "extraEnvs", "extraVolumes", "timeoutForControlPlane")
_PATCHES, _JSON_PATCHES = "kubeadmConfigPatches", "kubeadmConfigPatchesJSON6902"
_KIND_KEYS = ("name", "nodes", "networking", "containerdConfigPatches", "containerdConfigPatchesJSON6902")


def read_cluster_config(text: str) -> Settings:
    """Return the settings. They may differ by release, since kind applies a patch only to its apiVersion."""
    place, kubeadm = path_of(text), cluster_data("settings")["kubeadm"]
    files = [place]
    if place.is_dir():
        files = sorted(each for each in place.glob("[!.]*") if each.suffix.lower() in _SUFFIXES)
    documents = [(file, each) for file in files for each in documents_in(file, "--cluster-config")]
    earlier, later = (_settings_in(place, documents, version) for version in kubeadm["versions"])
    if earlier == later:
        return earlier
    return replace(earlier, superseded=(Version.parse(kubeadm["kind_changes_version_in"]), later))


def _settings_in(place: Path, documents: list[tuple[Path, Object]], kubeadm_version: str) -> Settings:
    found: dict[str, tuple[Path, Settings]] = {}
    others, left_out = [], []
    for file, document in documents:
        parts = _parts(document, file, kubeadm_version)
        if not parts:
            others.append(_title(document))
        if document.get("kind") in ("InitConfiguration", "JoinConfiguration") and document.get("patches"):
            left_out.append("kubeadm's folder of patches (to cover them, give the static pod manifests)")
        if part(document, "nodeRegistration", dict, file).get("kubeletExtraArgs"):
            left_out.append("your kubeletExtraArgs, since no kubelet is asked whether it accepts them")
        for what, settings in parts:
            first, same = found.setdefault(what, (file, settings))
            if replace(same, replaced=()) != replace(settings, replaced=()):
                places = " and ".join(dict.fromkeys(map(str, (first, file))))
                raise UsageError(f"There are two different settings of {what} in {places}. Keep one.")
            # Control-plane nodes may differ in the flags that the suite replaces, so collect them from all.
            found[what] = (first, same + Settings(replaced=settings.replaced, withheld=settings.withheld))
    _check_parts(place, found)
    missing = [each for each in KUBE_COMPONENTS if not found.keys() & {each, _WHOLE}]
    left_out += [f"your settings of {each}, which --cluster-config lacks" for each in missing]
    settings = sum((each for _, each in found.values()), Settings(str(place)))
    if scheduler_file.KIND in found:
        # With a --config file, kube-scheduler ignores the flags that would set the same fields.
        _, of_file = found[scheduler_file.KIND]
        settings = replace(settings, scheduler=of_file.scheduler, names_scheduler_file=False)
    return settings + Settings(replaced=tuple(others), left_out=tuple(left_out))


def _parts(document: Object, file: Path, kubeadm_version: str) -> list[tuple[str, Settings]]:
    """Return each part of the control plane that the document configures, with its settings."""
    kind, api_version = document.get("kind"), str(document.get("apiVersion"))
    if kind == "Pod":
        return list(_pod_settings(document, file))
    if kind == scheduler_file.KIND:
        return [(scheduler_file.KIND, scheduler_file.scheduler_settings(document, file))]
    if kind == "Cluster" and api_version.startswith("kind."):
        return [(_WHOLE, _kind_settings(document, file, kubeadm_version))]
    if kind != _KUBEADM_KIND:
        return []
    if api_version not in (versions := cluster_data("settings")["kubeadm"]["versions"]):
        raise UsageError(
            f"{file}: Its {_KUBEADM_KIND} must have apiVersion {' or '.join(versions)}. "
            "`kubeadm config migrate` converts an older one."
        )
    return [(_WHOLE, _patched([document], {}, file))]


def _pod_settings(pod: Object, file: Path) -> Iterator[tuple[str, Settings]]:
    """Yield each control-plane component that the pod runs, with its settings."""
    for container in maps_in(part(pod, "spec", dict, file), "containers", file):
        written = [*part(container, "command", list, file), *part(container, "args", list, file)]
        words = [each for word in written for each in _split(str(word), file)]
        programs = [PurePosixPath(word).name if not word.startswith("-") else "" for word in words]
        # With no command, the image's entrypoint starts the program, so we go by the container's name.
        named = [*programs, *([] if container.get("command") else [container.get("name")])]
        if component := next((each for each in named if each in KUBE_COMPONENTS), None):
            after = words[programs.index(component) + 1 :] if component in programs else words
            own = list(takewhile(lambda word: not _SHELL_OPERATOR.match(word), after))
            flags = flags_in([each for each in own if not _VARIABLE.fullmatch(each)])
            variables = filter(_VARIABLE.fullmatch, own)
            unknown = tuple(f"whatever {each} adds to {component}'s flags" for each in variables)
            env = [f"{component} variable {each.get('name')}" for each in maps_in(container, "env", file)]
            yield component, settings_of(component, flags) + Settings(replaced=tuple(env), left_out=unknown)


def _split(word: str, file: Path) -> Sequence[str]:
    """Split `word` if it is a shell script that starts a component, as some installers write it."""
    try:
        return shlex.split(word.replace("\\\n", " "), comments=True) if _IN_A_SCRIPT.search(word) else [word]
    except ValueError as error:
        raise UsageError(
            f"{file}: A container's command cannot be read: {error}. Check its quotes."
        ) from None


def _check_parts(place: Path, found: dict[str, tuple[Path, Settings]]) -> None:
    pods = found.keys() & set(KUBE_COMPONENTS)
    if not pods and _WHOLE not in found:
        fix = "Name it in --scheduler-config." if found else "Give one, such as /etc/kubernetes/manifests."
        raise UsageError(
            f"--cluster-config {place} has no {_KUBEADM_KIND} for kubeadm, no Cluster for kind and "
            f"no control-plane pod. {fix}"
        )
    if pods and _WHOLE in found:
        raise UsageError(
            f"--cluster-config {place} has both static pods and {found[_WHOLE][0].name}, which may disagree. "
            "Name one or the other."
        )


def _title(document: Object) -> str:
    name = document["metadata"].get("name") if isinstance(document.get("metadata"), dict) else None
    return " ".join(map(str, filter(None, (document.get("kind") or "a document with no kind", name))))


def _kind_settings(document: Object, file: Path, kubeadm_version: str) -> Settings:
    """Return a kind Cluster's settings, for the releases on which kind uses this kubeadm apiVersion."""
    taken = ("featureGates", "runtimeConfig", _PATCHES, _JSON_PATCHES)
    replaced = _other_keys(document, taken, _KIND_KEYS, file)
    nodes = [each for each in maps_in(document, "nodes", file) if each.get("role") != "worker"]
    patches: list[Object] = []
    for owner in (document, *nodes[:1]):
        for each in maps_in(owner, _JSON_PATCHES, file):
            version = "/".join(str(each[key]) for key in ("group", "version") if each.get(key))
            if _applies({"kind": each.get("kind"), "apiVersion": version}, kubeadm_version):
                raise UsageError(
                    f"{file}: The suite does not apply {_JSON_PATCHES}. Write the change under {_PATCHES}, "
                    "or name the cluster's static pod manifests."
                )
        for text in part(owner, _PATCHES, list, file):
            patches += embedded(Path(f"{file}, {_PATCHES}"), str(text).encode())
    gates, served = (_pairs(part(document, key, dict, file)) for key in ("featureGates", "runtimeConfig"))
    sections = cluster_data("settings")["kubeadm"]["sections"]
    common = {section: {"feature-gates": gates} for section in sections}
    if served:
        common["apiServer"]["runtime-config"] = served
    own = []
    for patch in patches:
        if _applies(patch, kubeadm_version):
            own.append(patch)
        elif patch.get("kind") == _KUBEADM_KIND:
            replaced.append(f"patch for {patch['apiVersion']}, which kind does not apply to this release")
        else:
            replaced.append(f"patch of {patch.get('kind')}")
    return _patched(own, common, file) + Settings(replaced=tuple(f"kind {each}" for each in replaced))


def _applies(patch: Object, kubeadm_version: str) -> bool:
    """Tell whether kind would apply the patch. A patch with no apiVersion applies to every version."""
    is_for_version = not patch.get("apiVersion") or patch["apiVersion"] == kubeadm_version
    return patch.get("kind") == _KUBEADM_KIND and is_for_version


def _patched(documents: list[Object], common: Mapping[str, Mapping[str, str]], file: Path) -> Settings:
    """Merge ClusterConfigurations into settings. Later extraArgs override earlier ones and the defaults."""
    data, settings = cluster_data("settings")["kubeadm"], Settings()
    replaced = [key for each in documents for key in _other_keys(each, data["sections"], _KUBEADM_KEYS, file)]
    for section, component in data["sections"].items():
        flags = list({**data["flags"][component], **common.get(section, {})}.items())
        for own in (part(each, section, dict, file) for each in documents):
            replaced += [f"{section}.{key}" for key in _other_keys(own, ("extraArgs",), _SECTION_KEYS, file)]
            extra = list(_extra_arguments(own, file))
            flags = [each for each in flags if each[0] not in dict(extra)] + extra
        settings += settings_of(component, flags)
    for document in documents:
        local = part(part(document, "etcd", dict, file), "local", dict, file)
        # An upgrade does not change an etcd whose imageTag is pinned, so its flags need no check.
        if not local.get("imageTag"):
            settings += Settings(withheld={(ETCD, name): None for name, _ in _extra_arguments(local, file)})
    return settings + Settings(replaced=tuple(f"kubeadm {each}" for each in replaced))


def _extra_arguments(section: Object, file: Path) -> Iterator[tuple[str, str]]:
    """Yield the names and values in `extraArgs`, which is a map in v1beta3 and a list in v1beta4."""
    if isinstance(section.get("extraArgs"), dict):
        entries = [{"name": name, "value": value} for name, value in section["extraArgs"].items()]
    else:
        entries = maps_in(section, "extraArgs", file)
    for entry in entries:
        is_nested = isinstance(entry.get("value"), dict | list)
        if is_nested or entry.keys() - {"value"} != {"name"}:
            raise UsageError(f'{file}: Write each of extraArgs like `- {{name: kube-api-qps, value: "50"}}`.')
        yield str(entry["name"]).lstrip("-"), _text(entry.get("value"))


def _other_keys(parent: Object, taken: Collection[str], known: Collection[str], file: Path) -> list[str]:
    """Return the keys that are set but not in `taken`. Raise if one is not `known`: it may be misspelt."""
    others = [key for key, value in parent.items() if key not in (*taken, *_HEAD) and value]
    if unknown := [str(key) for key in others if key not in known]:
        hint = did_you_mean(unknown[0], [*taken, *known])
        raise UsageError(f"{file}: There is no field {unknown[0]}.{hint}")
    return others


def _pairs(values: Object) -> str:
    return ",".join(f"{key}={_text(value)}" for key, value in values.items())


def _text(value: object) -> str:
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)
