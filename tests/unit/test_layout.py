"""What import-linter cannot see of the layout in docs/architecture.md."""

import ast
from collections import Counter

from tests.support.runs import ROOT

PACKAGE = ROOT / "conformance"
SOURCES = {file.relative_to(PACKAGE): file.read_text() for file in PACKAGE.rglob("*.py")}


def test_no_class_name_is_defined_twice():
    nodes = (node for text in SOURCES.values() for node in ast.walk(ast.parse(text)))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))

    assert [name for name, count in names.items() if count > 1] == []


def test_no_folder_has_over_a_sixth_of_the_lines():
    lines = Counter()
    for file, text in SOURCES.items():
        lines[file.parts[0]] += text.count("\n")

    assert [folder for folder, count in lines.items() if count > lines.total() / 6] == []


def test_a_world_never_asks_what_its_cluster_is_made_of():
    asking = [
        file for file, text in SOURCES.items() if file.parts[0] == "world" and ".infrastructure" in text
    ]

    assert asking == []
