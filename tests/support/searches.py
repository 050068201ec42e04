"""Running `conformance explore`, and reading what it leaves."""

import json

from tests.support.runs import CONFORMANCE, TESTED, execute

# The careful replays then rest for 0.4 s after a step, and for 3 s before the restart.
BRISK = "--timeout-scale=0.4"


def explore(folder, *arguments):
    return execute([CONFORMANCE, "explore", *arguments], folder)


def replay(folder, kind, subject, steps, *arguments, **fields):
    content = {"schema": 1, "kind": kind, "subject": subject, "version": TESTED, "steps": steps, **fields}
    (folder / "replay.json").write_text(json.dumps(content))
    return explore(folder, "--replay=replay.json", "--out=out", BRISK, *arguments)


def index(run):
    return json.loads((run.out / "findings.json").read_text())
