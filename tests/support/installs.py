"""The suite as a user installs it, away from the checkout."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.support.runs import ROOT


def _call(*argv, cwd=None):
    done = subprocess.run(list(map(str, argv)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def wheel(folder):
    _call(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}", cwd=ROOT)
    return next(folder.glob("*.whl"))


def repository(folder):
    """The files as they are now, committed or not."""
    git = [
        "git",
        f"--git-dir={folder}",
        f"--work-tree={ROOT}",
        "-c",
        "user.name=test",
        "-c",
        "user.email=t@t.test",
    ]
    _call("git", "init", "--quiet", "--bare", folder)
    _call(*git, "add", "--all", cwd=ROOT)
    _call(*git, "-c", "commit.gpgsign=false", "commit", "--quiet", "--no-verify", "--message=All", cwd=ROOT)
    return f"git+{folder.as_uri()}"


def installed(folder, requirement):
    """Return the command. Dependencies are this environment's, so that no index is asked."""
    venv.create(folder, symlinks=True)
    packages = sysconfig.get_path("purelib", vars={"base": folder})
    # Only a site folder's own .pth files are read, so the editable install does not come along.
    Path(packages, "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", "--no-cache-dir"]
    _call(folder / "bin/python", "-m", "pip", "install", "--quiet", *offline, requirement)
    return folder / "bin/conformance"
