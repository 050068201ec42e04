"""The tutorial's commands work as written, from a wheel, in an empty folder."""

import os
import re

import pytest

from tests.support import installs
from tests.support.runs import ROOT, execute

# Commands, the prose after them, and perhaps some lines of their output.
STEP = re.compile(r"```sh\n(.*?)```\n(.*?)(?:```text\n(.*?)```|(?=```sh))", re.DOTALL)


@pytest.mark.long
def test_each_step_does_what_the_tutorial_says(tmp_path):
    command = installs.installed(tmp_path / "venv", installs.wheel(tmp_path))
    (empty := tmp_path / "empty").mkdir()
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    steps = STEP.findall(tutorial)
    assert len(steps) == tutorial.count("```sh")

    for script, prose, shown in steps:
        run = execute(["bash", "-ec", script], empty, PATH=f"{command.parent}:{os.environ['PATH']}")

        assert run.status == (1 if "It exits with 1" in prose else 0), run.output
        assert [line for line in shown.splitlines() if line not in run.output] == [], run.output
