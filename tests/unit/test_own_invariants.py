import pytest

from conformance.base.errors import UsageError
from conformance.history.invariants import check
from conformance.history.invariants.own import read_invariants

HEAD = "from conformance import Invariant, kinds\nclass Mine(Invariant):\n"
NAMED = (
    HEAD
    + '    name = "mine"\n    reads = (kinds.{},)\n    def on_change(self, kind, change, item):\n        {}\n'
)
EVENT = {"type": "change", "kind": "Event", "change": "ADDED", "object": {"reason": "Seen"}}


def own(folder, source):
    (folder / "mine.py").write_text(source)
    return read_invariants([folder / "mine.py"])


@pytest.mark.parametrize(
    ("kind", "body", "found"),
    [
        ("EVENT", "pass", None),
        ("EVENT", "self.found.append(item['reason'])", (True, "Seen")),
        ("EVENT", "assert not item, 'Asserted'", (True, "Asserted")),
        ("EVENT", "item['nothing']", (False, "mine.py:6 has raised KeyError")),
        ("EVENT", "yield 'Lost'", (False, "has returned something")),
        ("EVENT", "return False", (False, "has returned something")),
        ("CONFIG_MAP", "pass", (False, "configmaps were not recorded")),
    ],
)
def test_only_a_judgement_is_a_failure_and_nothing_else_a_pass(tmp_path, kind, body, found):
    violations = check([EVENT, {"type": "end"}], own(tmp_path, NAMED.format(kind, body)))

    assert [(each.is_failure, found[1] in each.text) for each in violations] == (
        [(found[0], True)] if found else []
    )


def test_history_says_which_kinds_it_has(tmp_path):
    invariants = own(tmp_path, NAMED.format("CONFIG_MAP", "pass"))
    recorded = ["Pod", "PersistentVolumeClaim", "PersistentVolume", "Node", "VolumeAttachment", "ConfigMap"]

    assert check([{"type": "end", "kinds": recorded}], invariants) == []


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("", "has no subclass"),
        ("def (", "mine.py:1"),
        ("\nimport nothing_here", "mine.py:2: ModuleNotFoundError"),
        (HEAD + "    pass", "needs a name"),
        (NAMED.format("POD", "pass").replace("mine", "bound-once"), "two invariants named"),
        (NAMED.format("POD", "pass").replace("kinds.POD", "'Pod'"), "must list the kinds"),
        (NAMED.format("POD", "pass").replace("reads", "read"), "reads no kind"),
        (NAMED.format("POD", "pass").replace("on_change", "onchange"), "would see nothing"),
    ],
)
def test_one_that_could_never_fail_is_refused(tmp_path, source, says):
    with pytest.raises(UsageError, match=says):
        own(tmp_path, source)
