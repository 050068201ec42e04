"""What the options of a run say, once they have been checked."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from conformance.base.errors import UsageError
from conformance.base.gates import Gates, gate_components, gate_name, parse_gates
from conformance.base.images import Images
from conformance.base.versions import Version
from conformance.binaries.resolve import DEFAULT_SOURCE
from conformance.plugin.drain_command import drain_command
from conformance.plugin.options import (
    BUILD,
    DEFAULT_KIND_PROFILE,
    EXISTING,
    HOSTPATH,
    KIND,
    LOCAL,
    ONE_WORKER,
    OPTIONS,
    PYTEST_KIND,
    SCALE,
    SCRIPTED,
    WAIT_S,
    checked,
)
from conformance.plugin.shards import Shard
from conformance.plugin.sizes import row_options
from conformance.report.folder import default_folder
from conformance.world.rows import RowOptions
from conformance.world.scenario import PROFILES

_START_S = 90
_MOST_REPEATS = 1000


@contextmanager
def usage_errors_for_pytest() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


@dataclass(frozen=True)
class Settings:
    provider: str
    versions: tuple[Version | None, ...]
    """None stands for the default, or for whatever `bin_dir` holds."""
    bin_dir: Path | None
    source: str
    source_is_given: bool
    storage: str
    csi_bin_dir: Path | None
    node_image: str | None
    kind_profile: str
    images: Images
    kubeconfig: Path | None
    context: str | None
    node_selector: str
    storage_class: str | None
    is_disruptive: bool
    upgrade_from: Version | Path | None
    gates: Gates
    flip_gate: str | None
    profiles: frozenset[str]
    only: tuple[str, ...]
    shard: Shard | None
    repeat: int
    rows: RowOptions
    row_arguments: tuple[str, ...]
    """Those options as they were given."""
    drain_command: tuple[str, ...]
    autoscaler: Path | None
    timeout_scale: float
    keeps_on_failure: bool
    defects_files: tuple[Path, ...]
    """The user's own."""
    out: Path
    out_is_default: bool
    fail_on: frozenset[str]

    @property
    def all_profiles(self) -> bool:
        return self.profiles == set(PROFILES)

    @property
    def wait_timeout_s(self) -> float:
        return WAIT_S * self.timeout_scale

    @property
    def start_timeout_s(self) -> float:
        return _START_S * self.timeout_scale

    @property
    def cluster_arguments(self) -> list[str]:
        """The options that would give another run the same kind of cluster, but for its version and gates."""
        values = {
            "--provider": self.provider != LOCAL and self.provider,
            "--source": self.source_is_given and self.source,
            "--storage": (self.provider, self.storage) in ((LOCAL, HOSTPATH), (KIND, SCRIPTED))
            and self.storage,
            "--csi-bin-dir": self.csi_bin_dir,
            "--node-image": self.node_image,
            "--kind-profile": self.kind_profile != DEFAULT_KIND_PROFILE and self.kind_profile,
            "--registry": self.images.registry,
            "--kubeconfig": self.kubeconfig,
            "--context": self.context,
            "--node-selector": self.node_selector,
            "--storage-class": self.storage_class,
        }
        words = [word for flag, value in values.items() if value for word in (flag, str(value))]
        return words + ["--disruptive"] * self.is_disruptive

    @classmethod
    def from_pytest(cls, config: pytest.Config) -> "Settings":
        values = {option.key: config.getoption(option.flag) for option in OPTIONS}
        if values["provider"] != EXISTING and config.pluginmanager.has_plugin(PYTEST_KIND):
            # It is then meant for that plugin's own fixture.
            values["kubeconfig"] = None
        if values["provider"] == EXISTING and len(config.getoption("tx", None) or ()) > 1:
            raise UsageError(ONE_WORKER)
        # Workers must not each invent a folder of their own.
        values["out"] = getattr(config, "workerinput", {}).get("conformance_out", values["out"])
        return cls.from_values(values)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> "Settings":
        given = {option.key: checked(option, values.get(option.key)) for option in OPTIONS}
        versions = tuple(dict.fromkeys(each for text in given["kube_version"] for each in _versions(text)))
        if given["bin_dir"] and len(versions) > 1:
            raise UsageError("--bin-dir holds one release. Give at most one --kube-version with it.")
        profiles = given["profile"] or (["all"] if given["only"] else ["core"])
        gates = parse_gates(given["feature_gates"])
        provider = next(iter(given["provider"]), LOCAL)
        _check_provider(provider, given, versions)
        return cls(
            provider=provider,
            versions=versions or (None,),
            bin_dir=path_of(*given["bin_dir"]),
            source=next(iter(given["source"]), DEFAULT_SOURCE),
            source_is_given=bool(given["source"]),
            storage=_storage(provider, given),
            csi_bin_dir=path_of(*given["csi_bin_dir"]),
            node_image=_image(*given["node_image"]),
            kind_profile=next(iter(given["kind_profile"]), DEFAULT_KIND_PROFILE),
            images=Images(_registry(*given["registry"])),
            kubeconfig=path_of(*given["kubeconfig"]),
            context=_stripped(*given["context"]),
            node_selector=(_stripped(*given["node_selector"]) or "").rstrip(", "),
            storage_class=_stripped(*given["storage_class"]),
            is_disruptive=bool(values.get("disruptive")),
            upgrade_from=_version_or_folder(*given["upgrade_from"]),
            gates=gates,
            flip_gate=_flipped(gates, *given["flip_gate"]),
            profiles=frozenset(PROFILES if "all" in profiles else profiles),
            only=tuple(pattern.strip() for pattern in given["only"]),
            shard=next(map(Shard.parse, given["shard"]), None),
            repeat=_repeat(*given["repeat"]),
            rows=row_options(given, bool(given["csi_bin_dir"])),
            row_arguments=tuple(
                word for each in SCALE for value in given[each.key] for word in (each.flag, value)
            ),
            drain_command=drain_command(*given["drain_command"]),
            autoscaler=path_of(*given["autoscaler"]),
            timeout_scale=_scale(*given["timeout_scale"]),
            keeps_on_failure=bool(given["keep_on_failure"]),
            defects_files=tuple(filter(None, map(path_of, given["known_defects"]))),
            out=path_of(*given["out"]) or default_folder(),
            out_is_default=not given["out"],
            fail_on=frozenset(given["fail_on"]),
        )


def _check_provider(provider: str, given: Mapping[str, list[str]], versions: Sequence[Version]) -> None:
    for option in OPTIONS:
        if given[option.key] and provider not in option.providers:
            raise UsageError(
                f"{option.flag} is for --provider {' or '.join(option.providers)}, not {provider}. "
                "Name that provider, or leave the option out."
            )
    if provider == EXISTING and not (given["kubeconfig"] and given["context"]):
        raise UsageError(
            "--provider existing needs both --kubeconfig FILE and --context NAME. It never uses a default, "
            "so that it cannot touch a cluster by accident."
        )
    if provider == EXISTING and len(versions) > 1:
        raise UsageError("An existing cluster runs one release. Give at most one --kube-version with it.")


def _storage(provider: str, given: Mapping[str, list[str]]) -> str:
    storage = next(iter(given["storage"]), HOSTPATH if provider == KIND else SCRIPTED)
    if storage == HOSTPATH and provider == EXISTING:
        raise UsageError(
            "The suite installs no driver on an existing cluster. Name one of its own in --storage-class."
        )
    if storage == HOSTPATH and provider == LOCAL and not given["csi_bin_dir"]:
        raise UsageError(
            "--storage hostpath runs programs here, not images. Name a folder that holds hostpathplugin and "
            "csi-provisioner in --csi-bin-dir, or use --provider kind."
        )
    if storage == SCRIPTED and given["csi_bin_dir"]:
        raise UsageError("--csi-bin-dir is for --storage hostpath. Add that, or leave the folder out.")
    return storage


def _versions(text: str) -> list[Version]:
    return [Version.parse(word) for word in text.replace(",", " ").split() or [text]]


def _stripped(text: str | None = None) -> str | None:
    return text and text.strip()


def _image(text: str | None = None) -> str | None:
    if text and not re.fullmatch(r"\w[\w.:/@{}+-]*", text.strip()):
        raise UsageError(
            f"--node-image {text} is not an image. Write one like kindest/node:v1.34.3, or {BUILD}."
        )
    return _stripped(text)


def _registry(text: str | None = None) -> str | None:
    registry = text and re.sub("^https?://", "", text.strip()).rstrip("/")
    # It is not quoted, since what is wrong with it may be a password.
    if registry is not None and not re.fullmatch(r"[\w.-]+(:\d+)?(/[\w.-]+)*", registry):
        raise UsageError(
            "--registry must be a host and maybe a path, such as mirror.example.com/k8s, with no password."
        )
    return registry


def path_of(text: str | None = None) -> Path | None:
    return Path(os.path.expanduser(text)).absolute() if text else None  # noqa: PTH111 - never raises


def _version_or_folder(text: str | None = None) -> Version | Path | None:
    if text is None:
        return None
    with suppress(UsageError):
        return Version.parse(text)
    if os.sep not in text and not os.path.lexists(text):
        raise UsageError(
            f"--upgrade-from {text} is neither a version nor a folder. Write one like 1.33 or ./old/bin."
        )
    return path_of(text)


def _flipped(gates: Gates, text: str | None = None) -> str | None:
    if text is None:
        return None
    gate = text.strip()
    if "=" in gate or "," in gate:
        first = gate.partition(",")[0].partition("=")[0].strip()
        raise UsageError(
            f"--flip-gate takes one gate's name and sets it both ways. Write --flip-gate {first}."
        )
    gate_components(gate)
    if gate_name(gate) in map(gate_name, gates):
        raise UsageError(f"{gate} is in both --flip-gate and --feature-gates. Take it out of one.")
    return gate


def _repeat(text: str = "1") -> int:
    text = text.strip()
    if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= _MOST_REPEATS:
        raise UsageError(
            f"--repeat {text} is not a whole number from 1 to {_MOST_REPEATS}. Write one like 10."
        )
    return int(text)


def _scale(text: str = "1") -> float:
    try:
        scale = float(text)
    except ValueError:
        scale = math.nan
    if not 0 < scale <= 1000:
        raise UsageError(
            f"--timeout-scale {text} is not a number above 0 and up to 1000. Write one like 2.5."
        )
    return scale
