"""`conformance check`."""

import json

import pytest
from click.testing import CliRunner

from conformance.cli import main
from tests.support.histories import claim, entry, node, scheduled, volume

HEADER, END = entry("header", schema=1, scenario="a.b"), entry("end")
SOUND = [HEADER, node("a"), volume("v", "a"), claim("c", "v"), *scheduled("p", "a", claims=["c"]), END]


def lines(history):
    return "".join(json.dumps(each) + "\n" for each in history)


@pytest.mark.parametrize(
    ("text", "status", "says"),
    [
        (lines(SOUND), 0, "All 15 invariants hold"),
        ("\ufeff" + lines(SOUND).replace("\n", "\r\n\r\n").replace(": ", ":\t"), 0, "All 15 invariants hold"),
        (lines([*SOUND[:3], *SOUND[4:]]), 1, "(invariant claims-bound-first)"),
        (lines(SOUND[:-1]), 3, "cut short"),
        (lines([HEADER, entry("gap", kind="Pod", reason="expired"), END]), 3, "has a gap: expired"),
        (lines(SOUND)[:-9], 2, "history.jsonl:7: This is not JSON"),
        (lines([HEADER, entry("change", kind="Pod"), END]), 2, "history.jsonl:2: This entry is damaged"),
        (lines([HEADER, entry("chnage"), END]), 2, "history.jsonl:2: There is no entry of type 'chnage'"),
        (lines([HEADER]) + "[" * 100_000, 2, "history.jsonl:2: This is not JSON"),
        (lines([HEADER]) + "x" * 2**25, 2, "history.jsonl:2: This line is over 16 MiB"),
        (lines(SOUND * 2), 2, "history.jsonl:8: A second history"),
        (lines(SOUND[1:]), 2, "begins with a header"),
        (lines([HEADER | {"schema": 2}]), 2, "has schema 2"),
        ("", 2, "is empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_check(tmp_path, text, status, says):
    (tmp_path / "history.jsonl").write_bytes(text.encode())

    checked = CliRunner().invoke(main, ["check", str(tmp_path)], catch_exceptions=False)

    assert (checked.exit_code, says in checked.output) == (status, True), checked.output
