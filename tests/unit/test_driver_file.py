import pytest

from conformance.base.errors import UsageError
from conformance.binaries.folder import CsiPrograms
from conformance.relay.driver_file import read_driver
from conformance.relay.sidecars import HOSTPATH_FILE

LEAST = "schema: 1\nname: mine.example\ncommand: my-driver --at 'unix://{socket}'\n"


def read(folder, text):
    (folder / "driver.yaml").write_text(text)
    return read_driver(folder / "driver.yaml")


def test_placeholders_and_names(tmp_path):
    driver = read(tmp_path, LEAST + "parameters: {thin: true, copies: 3}\nenvironment: {A: '${HOME} {node}'}")
    where = {"name": "n", "node": "node-1", "sockets": "/s", "state": "/t"}

    assert [driver.filled(each, **where) for each in driver.command] == [
        "my-driver",
        "--at",
        "unix:///s/csi.sock",
    ]
    assert driver.filled(driver.environment["A"], **where) == "${HOME} node-1"
    assert driver.parameters == {"thin": "true", "copies": "3"}
    assert driver.name_for(publishes=True) == "mine.example"
    assert read_driver(HOSTPATH_FILE).name_for(publishes=False) == "silent.hostpath.conformance.test"
    with pytest.raises(UsageError, match="needs the program my-driver"):
        CsiPrograms.find(driver.file, driver.command[0], "csi-provisioner", None)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "has no `schema`"),
        (LEAST.replace("schema: 1", "schema: 2"), "reads schema 1"),
        (LEAST.replace("command", "comand"), "Did you mean command"),
        (LEAST.replace("{socket}", "{sockets}"), "Did you mean {socket}"),
        (LEAST.replace("{socket}", "/csi.sock"), "must listen at {socket}"),
        (LEAST + "abilities: [block]", "Did you mean Block"),
        (LEAST + "abilities: [capacity]", "need a topology_key"),
        (LEAST + "topology_key: a\npools: {parameter: p, names: [a], bytes: 1Gi}", "driver.yaml:5: bytes: "),
    ],
)
def test_what_cannot_be_read(tmp_path, text, says):
    with pytest.raises(UsageError, match=says):
        read(tmp_path, text)
