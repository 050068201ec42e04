"""Reads --cluster-config, which names a kubeadm or kind configuration, or static pod manifests."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PurePosixPath

from conformance.api.kinds import Object
from conformance.base.components import KUBE_COMPONENTS
from conformance.base.data import cluster_data
from conformance.base.errors import UsageError
from conformance.base.options import path_of
from conformance.base.versions import Version
from conformance.configuration import scheduler_file
from conformance.configuration.documents import documents_in, maps_in, part
from conformance.configuration.flags import flags_in, settings_of
from conformance.configuration.kubeadm import CLUSTER_CONFIGURATION, kind_settings, kubeadm_settings
from conformance.configuration.settings import Settings

_WHOLE = "the control plane"
_IN_A_SCRIPT = re.compile(rf"(^|[\s/])({'|'.join(KUBE_COMPONENTS)})\s")
_SHELL_OPERATOR = re.compile(r"\d*[<>|&;]")
_VARIABLE = re.compile(r"\$[({]?[\w@*]+[)}]?")


def read_cluster_config(text: str) -> Settings:
    """Return the settings. They may differ by release, since kind applies a patch only to its apiVersion."""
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
        if not parts:
            others.append(_title(document))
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
    """Return each part of the control plane that the document configures, with its settings."""
    match document.get("kind"):
        case "Pod":
            return list(_pod_settings(document, file))
        case "Cluster" if str(document.get("apiVersion")).startswith("kind."):
            return [(_WHOLE, kind_settings(document, file, kubeadm_version))]
        case kind if kind == CLUSTER_CONFIGURATION:
            return [(_WHOLE, kubeadm_settings(document, file))]
        case scheduler_file.KIND:
            return [(scheduler_file.KIND, scheduler_file.scheduler_settings(document, file))]
    return []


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
            unknown = [
                f"whatever {each} adds to {component}'s flags" for each in own if _VARIABLE.fullmatch(each)
            ]
            env = [f"{component} variable {each.get('name')}" for each in maps_in(container, "env", file)]
            yield (
                component,
                settings_of(component, flags) + Settings(replaced=tuple(env), left_out=tuple(unknown)),
            )


def _split(word: str, file: Path) -> Sequence[str]:
    """Split a line of shell, from which some installers start the program. Keep any other word whole."""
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
            f"--cluster-config {place} has no {CLUSTER_CONFIGURATION} for kubeadm, no Cluster for kind and "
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
