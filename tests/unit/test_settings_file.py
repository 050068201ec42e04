import pytest

from conformance.base.errors import UsageError
from conformance.plugin.config import OPTIONS, RunConfig
from conformance.plugin.settings_file import with_settings

SETTINGS = """
kube-version = ["1.33", "1.34"]
stock = true
timeout_scale = 2
profile = "lifecycle"
known-defects = ["lists/ours.yaml"]
feature-gates = { A = true }
"""


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_config(**given):
    with with_settings(dict.fromkeys(each.key for each in OPTIONS) | given) as (values, _):
        return RunConfig.from_options(values)


@pytest.mark.parametrize(
    ("name", "head"), [("conformance.toml", "\ufeff"), ("pyproject.toml", "[project]\n[tool.conformance]")]
)
def test_file_gives_what_the_command_line_lacks(tmp_path, name, head):
    (tmp_path / name).write_text(head + SETTINGS)

    config, overruled = run_config(), run_config(kube_version=("1.30",), only=("a.*",))

    assert list(map(str, config.cluster.versions)) == ["1.33", "1.34"]
    assert (config.cluster.is_stock, config.cluster.timeout_scale, config.cluster.gates) == (
        True,
        2,
        {"A": True},
    )
    assert (config.named_profiles, overruled.named_profiles) == (("lifecycle",), ())
    assert (list(map(str, overruled.cluster.versions)), overruled.cluster.is_stock) == (["1.30"], True)


def test_lists_of_checks_add_up_and_a_rerun_reads_no_file(tmp_path):
    (tmp_path / "conformance.toml").write_text(SETTINGS)

    config = run_config(known_defects=("mine.yaml",))

    assert [file.name for file in config.defects_files] == ["ours.yaml", "mine.yaml"]
    assert not run_config(settings=str(config.settings_file)).cluster.is_stock


def test_paths_start_at_the_file(tmp_path):
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/ours.toml").write_text(SETTINGS)

    assert run_config(settings="ci/ours.toml").defects_files == (tmp_path / "ci/lists/ours.yaml",)


def test_file_further_up_and_another_projects_are_left_alone(tmp_path, monkeypatch):
    (tmp_path / "conformance.toml").write_text("stock = true")
    (tmp_path / "below").mkdir()
    (tmp_path / "below/pyproject.toml").write_text("[broken")
    monkeypatch.chdir(tmp_path / "below")

    assert not run_config().cluster.is_stock


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("stok = true", "Did you mean stock"),
        ('stock = "false"', "true or false"),
        ("kube-version = 1.30", "Quote it"),
        ("kube-version = 1.34.3", "not valid TOML"),
        ('provider = ["kind"]', "must be text"),
        ('out = "here"', "on the command line"),
        ("schema = 2", "reads schema 1"),
        ("stock = true\n[tool.conformance]", "stands outside"),
        ("[tool.conformnce]\nstock = true", "Check that line's spelling"),
        ('context = "prod"', "These settings came from .*conformance.toml: context"),
    ],
)
def test_what_cannot_be_read(tmp_path, text, says):
    (tmp_path / "conformance.toml").write_text(text)

    with pytest.raises(UsageError, match=says):
        run_config()


@pytest.mark.parametrize("text", ["a = {hunter2 = 1, hunter2 = 2}", "[hunter2]\n[hunter2]", "a = hunter2"])
def test_an_error_has_the_line_and_none_of_its_text(tmp_path, text):
    (tmp_path / "conformance.toml").write_text(f"{text}\n")

    with pytest.raises(
        UsageError, match=r"not valid TOML: \w.* \(at line \d, column \d+\)\. Write"
    ) as raised:
        run_config()

    assert "hunter2" not in str(raised.value)
