"""What a report records of its options is the same on another machine, and only for the same programs."""

from pathlib import Path

import pytest

from conformance.base.options import from_values
from conformance.plugin.config import RunConfig
from conformance.plugin.recorded_options import recorded_options


def recorded(**values):
    return recorded_options(from_values(RunConfig, values), [])


@pytest.mark.parametrize(
    ("key", "name", "value"),
    [
        ("bin_dir", "kube-scheduler", "{folder}"),
        ("upgrade_from", "etcd", "{folder}"),
        ("csi_bin_dir", "csi-provisioner", "{folder}"),
        ("autoscaler", "mine", "{file}"),
        ("drain_command", "mine", "{file} {{node}}"),
        ("drain_command", "mine.sh", "sh {file} {{node}}"),
        ("drain_command", "mine.yaml", "true --rules={file} {{node}}"),
    ],
)
def test_programs_go_by_content(tmp_path, key, name, value):
    def on(machine, content):
        (folder := Path(tmp_path, machine)).mkdir()
        (folder / "notes.txt").write_text(machine)
        (file := folder / name).write_text(content)
        file.chmod(0o755)
        return recorded(**{key: value.format(folder=folder, file=file)})

    assert on("here", "one build") == on("there", "one build") != on("elsewhere", "another")


def test_a_drain_commands_words_count_but_are_not_stored():
    one, other = (recorded(drain_command=f"true --token={each} {{node}}") for each in ("secret", "other"))

    assert one != other
    assert "secret" not in str(one)


def test_spelling_and_selection_do_not_count():
    spelled_out = recorded(source="conda", feature_gates=["B=on", "A=0"], only=["a.*"], out="there")

    assert spelled_out == recorded(feature_gates=["A=false,B=true"]) != recorded()
