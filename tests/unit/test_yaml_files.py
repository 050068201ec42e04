"""YAML as people save it."""

import pytest
import yaml

from conformance.api.kubeconfig import connect
from conformance.base.errors import UsageError
from conformance.base.text_files import invalid_yaml, read_yaml
from conformance.results.defects_file import read_defects
from conformance.workloads.documents import objects_in

CLEAN = """schema: 1
defects:
  - scenario: a.b
    affected:
      - from: 1.30
        fixed: v1.34.3
    upstream: unreported
    fails: Expected pod * to run
    intermittent: True
"""
FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "tabs after colons": CLEAN.replace(": ", ":\t").encode(),
    "tabs at the ends of lines": CLEAN.replace("\n", "\t\n").encode(),
    "all at once": CLEAN.replace(": ", ":\t").replace("\n", "\r\n").encode("utf-16"),
}


def written(tmp_path, content):
    (tmp_path / "mine.yaml").write_bytes(content)
    return tmp_path / "mine.yaml"


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(tmp_path, form):
    (clean,) = read_defects(written(tmp_path, CLEAN.encode()))

    assert read_defects(written(tmp_path, FORMS[form])) == [clean]
    assert (str(clean.affected[0].first), clean.intermittent) == ("1.30", True)


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("a:\n  b:\n\tc: 1\n", "mine.yaml:3: This is not valid YAML.*Indent with spaces, not tabs"),
        ("a:\n  " + "[" * 500_000, "mine.yaml:2: This is nested too deeply, past 32 levels"),
        ("a:\n  " + "[" * 33 + "]" * 33, "mine.yaml:2: This is nested too deeply"),
        (LAUGHS, r"mine.yaml:7: This makes over 500,000 values"),
        ("a: &a [*a]", "mine.yaml:1: This makes over"),
        ("#" * (16 * 2**20 + 1), r"mine.yaml is over \d+ MiB"),
    ],
    ids=["tab", "deep", "just too deep", "aliases", "cycle", "large"],
)
@pytest.mark.parametrize("read", [read_defects, lambda file: connect(file, "c", file.parent)])
def test_a_tab_or_what_is_past_a_limit_is_refused(tmp_path, read, content, says):
    with pytest.raises(UsageError, match=says):
        read(written(tmp_path, content.encode()))


PASSWORDS = [
    *("!hunter2", "!hunter2 x", "!!hunter2", "!hunter2!x y", "!<hunter2> x", "!hunter2 [a]", "!'hunter2"),
    *("*hunter2", "@hunter2", "%hunter2", "`hunter2", "|hunter2", ">hunter2"),
    *("!!timestamp hunter2", "!!timestamp 2024-13-45", "!!int hunter2", "!!int ''", "!!float hunter2"),
    *("!!bool hunter2", "!!binary hunter2é", "!!set hunter2", "!!python/name:hunter2 ''"),
    *("{[hunter2]: a}", "{<<: hunter2}", "hunter2: x", '"\\hunter2"', "[hunter2}"),
]


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize(
    "read",
    [lambda file: objects_in(file, file.read_bytes()), lambda file: read_yaml(file, 1, "")],
    ids=["manifests", "settings"],
)
def test_an_error_has_the_line_and_none_of_its_text(tmp_path, read, password):
    with pytest.raises(UsageError, match=r"mine\.yaml:2: This is not valid YAML") as raised:
        read(written(tmp_path, f"user: me\npassword: {password}\n".encode()))

    assert "unter2" not in str(raised.value)


@pytest.mark.parametrize("password", [each for each in PASSWORDS if not each.startswith("!!")])
def test_the_errors_of_pyyaml_without_libyaml_lose_their_text_too(tmp_path, password):
    with pytest.raises(yaml.YAMLError) as raised:
        yaml.load(f"password: {password}\n", yaml.SafeLoader)

    assert "unter2" not in str(invalid_yaml(tmp_path, raised.value))
