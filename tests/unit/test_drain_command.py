import pytest

from conformance.base.errors import UsageError
from conformance.binaries.drain_command import located, parse_drain_command


def test_words_are_split_as_a_shell_would():
    program, *arguments = parse_drain_command(" sh -c 'echo $1 | cat' \\\n sh {node}\r\n")

    assert program == "sh"
    assert located([program])[0].endswith("/sh")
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
        parse_drain_command(text)
