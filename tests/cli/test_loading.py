"""A command that starts no cluster does not pay for loading pytest or a provider."""

import sys

import pytest

from tests.support.runs import execute


@pytest.mark.parametrize("words", ["--help", "compare --help", "qualify --help"])
def test_slow_libraries_are_not_loaded(tmp_path, words):
    run = execute([sys.executable, "-Ximporttime", "-m", "conformance", *words.split()], tmp_path)

    loaded = {line.rpartition("|")[2].strip() for line in run.output.splitlines()}
    assert (run.status, "click" in loaded) == (0, True)
    assert not loaded & {"pytest", "allure", "cryptography", "grpc", "kubernetes", "rattler", "jinja2"}
