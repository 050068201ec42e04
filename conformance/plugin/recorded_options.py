"""Records the options that affect outcomes, so that `merge` can compare runs from different machines.

Programs and files are recorded by a hash of their content, so their paths may differ between machines. The
hash of a wrapper script does not cover the program that the script runs.
"""

import hashlib
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from conformance.base.components import ETCD, KUBE_COMPONENTS
from conformance.base.errors import UsageError
from conformance.base.options import to_arguments
from conformance.binaries.commands import DRAIN_COMMAND, SCHEDULER_COMMAND, CommandOption
from conformance.configuration.settings import Settings
from conformance.plugin.case import Case
from conformance.plugin.config import OPTIONS, RunConfig
from conformance.providers.abilities import Ability
from conformance.providers.options import HOSTPATH
from conformance.relay import sidecars

# These only say which cases run, where they run, and what becomes of the results.
_NOT_RECORDED = (
    *("--profile", "--only", "--plugin", "--shard", "--kube-version"),
    *("--kubeconfig", "--context", "--registry"),
    *("--out", "--fail-on", "--keep-on-failure", "--settings", "--disturb-seconds"),
)
_PROGRAMS = (*KUBE_COMPONENTS, ETCD)


def recorded_options(run_config: RunConfig, cases: Collection[Case]) -> dict[str, str]:
    """Return each option's value by flag, or "" for a default. Defaults that no case uses are left out."""
    cluster = run_config.cluster
    spelled_out = replace(cluster, named_source=cluster.source, named_storage=cluster.storage)
    words = to_arguments(replace(run_config, cluster=spelled_out), joined=True)
    given = {flag: value or "on" for flag, _, value in (word.partition("=") for word in words)}
    # The release that completes a folder decides outcomes as much as the folder does.
    rest = [str(each) for each in cluster.versions if each and cluster.bin_dir]
    contents = {
        "--bin-dir": _program_hashes(cluster.bin_dir, _PROGRAMS) + rest,
        "--upgrade-from": _program_hashes(cluster.upgrade_from, _PROGRAMS),
        "--csi-bin-dir": _program_hashes(cluster.csi_bin_dir, (*sidecars.ON_KIND, sidecars.ATTACHER)),
        "--csi-driver": [_file_hash(cluster.csi_driver)] if cluster.csi_driver else [],
        "--invariants": list(map(_file_hash, run_config.invariant_files)),
        "--autoscaler": [_file_hash(cluster.autoscaler)] if cluster.autoscaler else [],
        "--drain-command": _hashed_command(DRAIN_COMMAND, cluster.drain_command),
        "--scheduler-command": _hashed_command(SCHEDULER_COMMAND, cluster.scheduler_command),
        "--cluster-config": _settings_used([cluster.cluster_config] if cluster.cluster_config else []),
        "--scheduler-config": _settings_used([cluster.scheduler_config] if cluster.scheduler_config else []),
        "--component-flag": _settings_used(cluster.component_flags),
        "--known-defects": list(map(_file_hash, run_config.defects_files)),
    }
    for flag, parts in contents.items():
        if parts:
            given[flag] = "sha256:" + hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
    needs = {need for case in cases for need in case.scenario.needs}
    is_used = {
        "--drain-command": Ability.DRAIN in needs,
        "--autoscaler": Ability.AUTOSCALE in needs,
        "--csi-bin-dir": cluster.storage == HOSTPATH,
    }
    left_out = {*_NOT_RECORDED, *(flag for flag, used in is_used.items() if not (used or flag in given))}
    # --upgrade-from is pinned to a patch release only in a shard that has an upgrade.
    if Ability.CHANGE_RELEASE not in needs and not contents["--upgrade-from"]:
        left_out.add("--upgrade-from")
    return {each.flag: given.get(each.flag, "") for each in OPTIONS if each.flag not in left_out}


def _program_hashes(folder: object, names: Sequence[str]) -> list[str]:
    return [_file_hash(folder / name) for name in names] if isinstance(folder, Path) else []


def _settings_used(given: Sequence[Settings]) -> list[str]:
    """Return, as text, the flags, feature gates and scheduler configuration that the user has set."""
    later = [each.superseded[1] for each in given if each.superseded]
    return [repr([each.flags, each.gates, each.scheduler]) for each in (*given, *later)]


def _hashed_command(option: CommandOption, command: Sequence[str]) -> list[str]:
    """Return the command's arguments. Each that names a file is replaced by the hash of that file."""
    with suppress(UsageError):
        command = option.located(command)
    parts = (word.rpartition("=") if word.startswith("-") else ("", "", word) for word in command)
    return [flag + sign + (_file_hash(Path(value)) or value) for flag, sign, value in parts]


@cache
def _file_hash(file: Path) -> str:
    """Return the file's hash, or "" if it cannot be read. The code that uses the file reports that."""
    if os.path.isfile(file):  # noqa: PTH113 - never raises
        with suppress(OSError), file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    return ""
