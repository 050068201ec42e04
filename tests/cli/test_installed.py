"""An installed copy, in an empty folder. `test_core_profile.py` runs the whole core profile from a wheel."""

import json
import os
import re
import shutil
import socket
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.support import installs
from tests.support.runs import CONFORMANCE, ROOT, TESTED, Run, assert_no_leftover, execute, private_tmp

NOBODY = 65534


def test_the_wheel_adds_one_import_name(tmp_path):
    names = zipfile.ZipFile(installs.wheel(tmp_path)).namelist()

    assert {name.partition("/")[0] for name in names if ".dist-info/" not in name} == {"conformance"}
    assert not [name for name in names if "__pycache__" in name]


@pytest.fixture
def home():
    """pytest's own temporary folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="a user's home ", dir="/tmp") as folder:
        yield Path(folder)


def as_ordinary_user(home):
    """Root's Python may be closed to others, so the user may read anything. It may write only at home."""
    if os.geteuid():
        return []
    for path in (home, home / "tmp", home / "my work"):
        os.chown(path, NOBODY, NOBODY)
    may_read = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *may_read]


@pytest.mark.long
def test_the_docs_examples_run_from_a_git_install_for_an_ordinary_user_behind_a_proxy(home, programs):
    command = installs.installed(home / "my venv", installs.repository(home / "clone.git"))
    (work := home / "my work").mkdir()
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/writing-scenarios.md").read_text(), re.DOTALL)
    assert set(re.findall(r"^(?:from|import) (\S+)", "".join(examples), re.MULTILINE)) == {"conformance"}
    (work / "test_acme.py").write_text("\n".join(examples))
    (folder := home / "my programs").mkdir()
    for program in programs.values():
        shutil.copy(program.path, folder)

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        names = ("http_proxy", "https_proxy", "all_proxy")
        variables = dict.fromkeys([*names, *map(str.upper, names)], address) | {
            "no_proxy": "",
            "NO_PROXY": "",
        }
        variables |= private_tmp(home) | {"HOME": home}
        argv = [*as_ordinary_user(home), command, "run", "test_acme.py", "--bin-dir", folder, "-n2"]
        run = execute(argv, work, **variables)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()

    report = work / "results/latest/report.json"
    assert (run.status, json.loads(report.read_text())["result"]) == (0, "success"), run.output
    assert report.stat().st_uid != 0
    assert {each.name for each in work.iterdir()} == {"test_acme.py", "results"}
    assert_no_leftover(home)


@pytest.mark.long
@pytest.mark.busy
def test_a_git_install_runs_the_core_profile(tmp_path, programs):
    command = installs.installed(tmp_path / "venv", installs.repository(tmp_path / "clone.git"))
    (empty := tmp_path / "empty").mkdir()

    done = execute([command, "run", f"--kube-version={TESTED}", "-n4"], empty)

    listed = json.loads(execute([CONFORMANCE, "list", "--json", "--profile=core"], tmp_path).output)
    run = Run(done.status, done.output, empty / "results/latest")
    assert (run.status, run.cases.keys()) == (0, {case["id"] for case in listed}), run.output
