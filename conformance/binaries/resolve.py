"""From the user's options to programs that are ready to start."""

from collections.abc import Callable
from pathlib import Path

from conformance.base.data import cluster_data
from conformance.base.errors import SetupError, UsageError
from conformance.base.gates import ETCD, KUBE_COMPONENTS
from conformance.base.versions import Version
from conformance.binaries.conda import CondaSource
from conformance.binaries.folder import programs_in
from conformance.binaries.programs import Program, Programs


def resolve(wanted: Version | None, bin_dir: Path | None, say: Callable[[str], None]) -> Programs:
    """With a folder and no version, whatever the folder holds; with neither, the default release."""
    versions = cluster_data("versions")
    conda = CondaSource(say)
    if bin_dir:
        paths = programs_in(bin_dir)
    else:
        wanted, paths = conda.kubernetes(wanted or Version.parse(versions["default"]))
    programs = {name: Program.probe(path) for name, path in paths.items()}
    for program in (programs[name] for name in KUBE_COMPONENTS):
        if wanted and not wanted.covers(program.version):
            raise SetupError(
                f"Kubernetes {wanted} was asked for, but {program.path} is {program.version}."
                + (" Leave out --kube-version to test what the folder holds." if bin_dir else "")
            )
        if not program.version.at_least(Version.parse(versions["oldest"])):
            raise UsageError(
                f"{program.path} is {program.version}; the suite needs {versions['oldest']} or later."
            )
    if ETCD not in programs:
        programs[ETCD] = Program.probe(conda.etcd())
    return programs
