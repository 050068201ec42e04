"""--cluster-config: whichever of the files that operators have."""

from dataclasses import replace
from pathlib import Path

from conformance.api.kinds import Object
from conformance.base.components import KUBE_COMPONENTS
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.base.options import path_of
from conformance.base.versions import Version
from conformance.configuration import scheduler_file
from conformance.configuration.documents import documents_in, part
from conformance.configuration.kubeadm import CLUSTER_CONFIGURATION, kind_settings, kubeadm_settings
from conformance.configuration.settings import Settings
from conformance.configuration.static_pods import pod_settings

_WHOLE = "the control plane"


def read_cluster_config(text: str) -> Settings:
    """Which patches of a kind config apply depends on the release, so the result can hold two readings."""
    place, kubeadm = path_of(text), cluster_data("settings")["kubeadm"]
    documents = [(file, each) for file in _files(place) for each in documents_in(file, "--cluster-config")]
    earlier, later = (_settings_in(place, documents, version) for version in kubeadm["versions"])
    if earlier == later:
        return earlier
    return replace(earlier, superseded=(Version.parse(kubeadm["kind_changes_version_in"]), later))


def _settings_in(place: Path, documents: list[tuple[Path, Object]], kubeadm_version: str) -> Settings:
    found: dict[str, tuple[Path, Settings]] = {}
    others, left_out = [], []
    for file, document in documents:
        parts = _parts(document, file, kubeadm_version)
        others += [] if parts else [_title(document)]
        if document.get("kind") in ("InitConfiguration", "JoinConfiguration") and document.get("patches"):
            left_out.append("kubeadm's folder of patches, whose effect the static pod manifests have")
        if part(document, "nodeRegistration", dict, file).get("kubeletExtraArgs"):
            left_out.append("your kubeletExtraArgs, since no kubelet is asked whether it accepts them")
        for what, settings in parts:
            first, same = found.setdefault(what, (file, settings))
            if replace(same, replaced=()) != replace(settings, replaced=()):
                places = " and ".join(dict.fromkeys(map(str, (first, file))))
                raise UsageError(f"There are two different settings of {what} in {places}. Keep one.")
            # Another control-plane node's manifest may have replaced flags that the first one lacks.
            found[what] = (first, same + Settings(replaced=settings.replaced, withheld=settings.withheld))
    _check_parts(place, found)
    missing = [each for each in KUBE_COMPONENTS if not found.keys() & {each, _WHOLE}]
    left_out += [f"your settings of {each}, which --cluster-config lacks" for each in missing]
    settings = sum((each for _, each in found.values()), Settings(str(place)))
    if scheduler_file.KIND in found:
        # A scheduler that has a file ignores the flags that would set its fields.
        settings = replace(
            settings, scheduler=found[scheduler_file.KIND][1].scheduler, names_scheduler_file=False
        )
    return settings + Settings(replaced=tuple(others), left_out=tuple(left_out))


def _files(place: Path) -> list[Path]:
    if not place.is_dir():
        return [place]
    files = (
        each for each in place.glob("[!.]*") if each.suffix.lower() in (".yaml", ".yml", ".json", ".manifest")
    )
    return sorted(files)


def _parts(document: Object, file: Path, kubeadm_version: str) -> list[tuple[str, Settings]]:
    match document.get("kind"):
        case "Pod":
            return list(pod_settings(document, file))
        case "Cluster" if str(document.get("apiVersion")).startswith("kind."):
            return [(_WHOLE, kind_settings(document, file, kubeadm_version))]
        case kind if kind == CLUSTER_CONFIGURATION:
            return [(_WHOLE, kubeadm_settings(document, file))]
        case scheduler_file.KIND:
            return [(scheduler_file.KIND, scheduler_file.scheduler_settings(document, file))]
    return []


def _check_parts(place: Path, found: dict[str, tuple[Path, Settings]]) -> None:
    pods = found.keys() & set(KUBE_COMPONENTS)
    if not pods and _WHOLE not in found:
        hint = " Name it in --scheduler-config." if found else ""
        raise UsageError(
            f"--cluster-config {place} has no {CLUSTER_CONFIGURATION} of kubeadm, no Cluster of kind and no "
            f"pod of a control plane.{hint or ' Give one of those, such as /etc/kubernetes/manifests.'}"
        )
    if pods and _WHOLE in found:
        raise UsageError(
            f"--cluster-config {place} has both static pods and {found[_WHOLE][0].name}, which may disagree. "
            "Name one or the other."
        )


def _title(document: Object) -> str:
    name = document["metadata"].get("name") if isinstance(document.get("metadata"), dict) else None
    return " ".join(map(str, filter(None, (document.get("kind") or "a document with no kind", name))))
