import pytest

from conformance.base.errors import UsageError
from conformance.binaries.commands import DRAIN_COMMAND


def test_words_are_split_as_a_shell_would():
    program, *arguments = DRAIN_COMMAND.parse(" sh -c 'echo $1 | cat' \\\n sh {node}\r\n")

    assert program == "sh"
    assert DRAIN_COMMAND.located([program])[0].endswith("/sh")
    assert arguments == ["-c", "echo $1 | cat", "sh", "{node}"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("sh '{node}", "No closing quotation"),
        ("sh {NODE}", "has no {node}"),
        ("sh {node} && true", "It runs with no shell"),
        ("no-such-drainer {node}", "put it on PATH"),
        ("TOKEN=secret sh {node}", "names TOKEN, .*`env`"),
        (f"{__file__} {{node}}", "chmod"),
    ],
)
def test_what_cannot_be_run(text, says):
    with pytest.raises(UsageError, match=says):
        DRAIN_COMMAND.parse(text)
