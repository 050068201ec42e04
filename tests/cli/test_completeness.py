"""Every call of `scenario` ends as a case, a skip with its reason, or a refusal."""

import textwrap

import pytest

from tests.support.runs import CONFORMANCE, conformance_run, execute, pytest_run

GOOD = '@scenario("mine.good")\ndef test_good(world): world.nodes(1)\n'
METHOD = '    @scenario("mine.{}")\n    def test_it(self, world): pass\n'
FUNCTION = '@scenario("mine.{}")\ndef test_it(world): pass\n'


def write(folder, files):
    for name, source in {"test_good.py": GOOD, **files}.items():
        (file := folder / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"import pytest\nfrom conformance import *\n{textwrap.dedent(source)}")


FACTORY = """
def make(id):
    @scenario(id)
    def test_it(world): pass
    return test_it
for id in ("mine.overwritten", "mine.last"):
    test_made = make(id)
"""
LOST = {
    "test_class.py": "class Checks:\n" + METHOD.format("in-other-class"),
    "test_init.py": "class TestIt:\n    def __init__(self): pass\n" + METHOD.format("beside-init"),
    "test_twice.py": "class TestIt:\n" + METHOD.format("first-method") + METHOD.format("second-method"),
    "test_factory.py": FACTORY,
    "test_no_at_sign.py": 'scenario("mine.not-applied")\n',
    "test_deleted.py": FUNCTION.format("deleted") + "del test_it\n",
    "test_switched_off.py": "__test__ = False\n" + FUNCTION.format("switched-off"),
}
LOST_IDS = ["in-other-class", "beside-init", "first-method", "overwritten", "not-applied", "deleted"]
LOST_IDS += ["switched-off"]
UNREAD = {
    "checks.py": FUNCTION.format("other-file-name"),
    ".hidden/test_it.py": FUNCTION.format("hidden"),
    "ignoring/conftest.py": 'collect_ignore = ["test_it.py"]\n' + FUNCTION.format("in-conftest"),
    "ignoring/test_it.py": FUNCTION.format("ignored"),
    "build/test_it.py": FUNCTION.format("under-build"),
}
UNREAD_IDS = ["other-file-name", "hidden", "in-conftest", "ignored", "under-build"]


def refused(run):
    assert run.status in (2, pytest.ExitCode.USAGE_ERROR), run.output
    lines = (line for line in run.output.splitlines() if "would never run" in line)
    return sorted(line.partition(" would never run")[0].rpartition("mine.")[2] for line in lines)


def test_scenarios_that_pytest_passes_over_are_refused(tmp_path):
    write(tmp_path, LOST | UNREAD)

    run = conformance_run(tmp_path, "mine", "--strict")

    assert refused(run) == sorted(LOST_IDS + UNREAD_IDS)
    assert "test_class.py:4: mine.in-other-class" in run.output


def test_plain_pytest_refuses_them_too_and_may_pick_tests(tmp_path):
    write(tmp_path, LOST)

    assert refused(pytest_run(tmp_path, "mine", "-pconformance.plugin", "--co", "-Wignore")) == sorted(
        LOST_IDS
    )
    for picking in (["mine/test_twice.py::TestIt"], ["mine/test_good.py", "-knothing"]):
        run = pytest_run(tmp_path, *picking, "-pconformance.plugin", "--co")
        assert run.status in (0, pytest.ExitCode.NO_TESTS_COLLECTED), run.output


def test_skipped_files_and_dropped_items_are_skips_with_their_reason(tmp_path, programs):
    dropping = """
    def pytest_collection_modifyitems(config, items):
        config.hook.pytest_deselected(items=[each for each in items if "deselected" in each.name])
        items[:] = [each for each in items if "dropped" not in each.name and "deselected" not in each.name]
    """
    write(
        tmp_path,
        {
            "test_optional.py": 'pytest.importorskip("no_such_module")\n' + FUNCTION.format("optional"),
            "build/lib/test_good.py": GOOD,
            "skipping/conftest.py": 'pytest.importorskip("no_such_module")',
            "skipping/deeper/test_it.py": FUNCTION.format("in-folder"),
            "conftest.py": dropping,
            "test_left_out.py": "".join(
                FUNCTION.format(name).replace("_it", f"_{name}") for name in ("dropped", "deselected")
            ),
            "venv/pyvenv.cfg": "",
            "venv/lib/test_installed.py": FUNCTION.format("installed"),
        },
    )

    run = conformance_run(tmp_path, "mine", "--strict", "-n1")

    assert run.status == 1, run.output
    assert run.outcomes == {
        "mine.good": "passed",
        **dict.fromkeys(["mine.optional", "mine.in-folder", "mine.dropped", "mine.deselected"], "skipped"),
    }
    assert "no_such_module" in run.cases["mine.optional"]["reason"]
    assert "conftest.py" in run.cases["mine.dropped"]["reason"]


def test_a_library_may_offer_more_scenarios_than_a_file_takes(tmp_path):
    (tmp_path / "library.py").write_text(
        f"from conformance import *\n{FUNCTION.format('taken')}{GOOD.replace('good', 'left')}"
    )
    write(tmp_path, {"test_mine.py": "from library import test_it"})

    run = execute([CONFORMANCE, "list", "mine"], tmp_path, PYTHONPATH=tmp_path)

    assert (run.status, "mine.taken" in run.output, "mine.left" in run.output) == (0, True, False)


@pytest.mark.parametrize(
    ("name", "source", "says"),
    [
        ("test_x.py", '@scenario("mine.a")\n' + FUNCTION.format("b"), "declared as both mine.b and mine.a"),
        ("test_x.py", "", "There is no scenario in"),
        ("test_x.py", f'pytest.importorskip("no_such_module")\n{FACTORY}', "Move the skip into the scenario"),
        ("test_x.py", '@scenario("a.b", since="1.35", until="1.34")\ndef test(world): pass', "Swap them"),
        ("test_x.py", '@scenario("a.b", vary={"a": CLEAR, "b": CLEAR})\ndef test(world): pass', "two names"),
        ("test_x.py", 'pytest.importorskip("nothing")\n@ours("a")\ndef test(world): pass', "cannot be named"),
        ("test_x.py", "import sys\nsys.exit(0)", "test_x.py:4: sys.exit(0)"),
        ("test_x.py", "import os\nos._exit(0)", "test_x.py:4: os._exit(0)"),
        ("test_x.py", "pytest.exit('enough', returncode=0)", "ends the whole run"),
        ("conftest.py", "import sys\nsys.exit(0)", "conftest.py:4: sys.exit(0)"),
        ("conftest.py", 'pytest.importorskip("no_such_module")', "skips the whole run"),
    ],
)
def test_one_file_is_refused(tmp_path, name, source, says):
    write(tmp_path, {name: source})

    run = conformance_run(tmp_path, "mine/test_good.py", f"mine/{name}")

    assert (run.status, says in run.output) == (2, True), run.output
    assert len(run.output.splitlines()) <= 2


@pytest.mark.parametrize(
    "declared",
    [
        "gates={TYPO: False}",
        'vary={"gate": TYPO}',
        "default_gates=[TYPO]",
        'flips=f"kube-scheduler:{TYPO}", profile="core"',
    ],
)
def test_a_misspelt_gate_is_bad_usage(tmp_path, programs, declared):
    source = f'TYPO = "SchedulerAsyncPremption"\n@scenario("mine.a", {declared})\ndef test(world): pass'
    write(tmp_path, {"test_x.py": source})

    run = conformance_run(tmp_path, "mine")

    assert (run.status, "Did you mean SchedulerAsyncPreemption?" in run.output) == (2, True), run.output


def test_optimized_python_is_refused_for_own_scenarios(tmp_path):
    write(tmp_path, {})

    run = conformance_run(tmp_path, "mine", PYTHONOPTIMIZE=1, PYTHONDONTWRITEBYTECODE=1)

    assert (run.status, "Unset PYTHONOPTIMIZE" in run.output) == (2, True), run.output
