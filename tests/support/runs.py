"""Running the suite as a user would, and reading what it leaves."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import psutil

from conformance.base.polling import poll
from conformance.base.versions import Version
from conformance.binaries.cache import CACHE_VARIABLE, cache_home
from tests.support.preloaded import run_preloaded

TESTED, NEWEST, OF_AUTOSCALER = "1.34.3", "1.38.0-rc.0", "1.36.3"
ROOT = Path(__file__).parents[2]
CONFORMANCE = str(Path(sys.executable).with_name("conformance"))
COMMAND_LIMIT_S = 1800
FAULTY = shlex.join([sys.executable, "-B", str(Path(__file__).with_name("faulty.py"))])


@dataclass
class Run:
    status: int
    output: str
    out: Path

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text())

    @property
    def cases(self):
        return {case["id"]: case for case in self.report["scenarios"]}

    @property
    def outcomes(self):
        return {id: case["outcome"] for id, case in self.cases.items()}


def environment(**changes):
    """The inner pytest must not take itself for a worker of the outer one."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    return inherited | {key: str(value) for key, value in changes.items()}


def execute(argv, folder, **variables):
    argv = [str(each) for each in argv]
    # Python reads some variables only as it starts, and `processes_of` sees only those of a new program.
    if argv[0] == CONFORMANCE and not variables:
        status, output = run_preloaded(argv, folder, environment(), COMMAND_LIMIT_S)
    else:
        done = subprocess.run(
            argv,
            cwd=folder,
            env=environment(**variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=COMMAND_LIMIT_S,
        )
        status, output = done.returncode, done.stdout
    assert "Traceback" not in output, output
    return Run(status, output, folder / "out")


def processes_of(folder):
    """Return the processes of a run with `private_tmp`, found by their environment so that orphans count.

    Read a process's name and command line from its `info`, since it may have ended by then.
    """
    found = []
    for process in psutil.process_iter(["name", "cmdline"], ad_value=""):
        with contextlib.suppress(psutil.Error):
            if process.environ().get("TMPDIR") == str(folder / "tmp"):
                found.append(process)
    return found


def private_tmp(folder):
    """Variables for a run whose leftovers `assert_no_leftover` can find."""
    (folder / "tmp").mkdir(exist_ok=True)
    return {"TMPDIR": folder / "tmp", "DOCKER_HOST": f"unix://{folder}/no-engine"}


def without_earlier_results(folder):
    """Variables for a run whose cache has the usual programs, but no results of another test."""
    (cache := folder / "cache").mkdir(exist_ok=True)
    for source in cache_home().glob("*-*/"):
        if not (cache / source.name).exists():
            (cache / source.name).symlink_to(source)
    return {CACHE_VARIABLE: cache}


def assert_no_leftover(folder):
    assert poll(lambda: not processes_of(folder), 120), processes_of(folder)
    assert not list((folder / "tmp").iterdir())


def source_of(release):
    return "conda" if Version.parse(release).at_most(Version.parse(TESTED)) else "go"


def pinned(arguments):
    """The default release depends on what conda-forge has today."""
    names_one = any(str(each).startswith(("--kube-version", "--bin-dir", "--source")) for each in arguments)
    return [*arguments, *([] if names_one else [f"--kube-version={TESTED}"])]


def conformance_run(folder, *arguments, **variables):
    return execute([CONFORMANCE, "run", "--out", folder / "out", *pinned(arguments)], folder, **variables)


def pytest_run(folder, *arguments, **variables):
    options = [f"--out={folder / 'out'}", "-pno:cacheprovider"]
    return execute(
        [sys.executable, "-m", "pytest", f"-c{ROOT}/pyproject.toml", *options, *pinned(arguments)],
        folder,
        **variables,
    )


def write_scenarios(folder, source):
    file = folder / "test_mine.py"
    file.write_text(f"from conformance import *\n{textwrap.dedent(source)}")
    return file


def wrapper(file, real, script):
    file.write_text(f"#!/bin/sh\nreal={shlex.quote(str(real))}\n{script}\n")
    file.chmod(0o755)
    return file


def bin_dir(folder, programs, **scripts):
    """A folder of the real programs, with shell wrappers for some. In a script, $real is the program."""
    folder = folder / "bin"
    folder.mkdir()
    for name, program in programs.items():
        if script := scripts.get(name.replace("-", "_")):
            wrapper(folder / name, program.path, script)
        else:
            (folder / name).symlink_to(program.path)
    return folder


def when_serving(script):
    """A wrapper that answers --version and --help truly."""
    return f'case "$*" in *--version*|*--help*) exec "$real" "$@";; esac\n{script}'


def with_fault(description):
    return when_serving(f'exec {FAULTY} "{description}" "$real" "$@"')
