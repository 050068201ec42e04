"""Writes every generated page, or those that are named. With --check it only compares them."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

_FOLDER = Path(__file__).parents[2] / "docs/generated"
_PAGES = ("commands", "formats", "api", "scenarios")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", default=_PAGES)
parser.add_argument("--check", action="store_true")
arguments = parser.parse_args()
for name in arguments.names:
    path, text = _FOLDER / f"{name}.md", import_module(f"tools.pages.{name}").page()
    if not arguments.check:
        path.write_text(text)
    elif path.read_text() != text:
        sys.exit(f"docs/generated/{path.name} is out of date. Run: make docs")
