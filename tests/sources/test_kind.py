"""Which kind is fetched, and what it may start."""

import shutil
from functools import partial

import pytest

from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.versions import Version
from conformance.providers.kind import machine
from tests.support.mirrors import publish_module

GO = shutil.which("go")
MODULE, PINNED = "sigs.k8s.io/kind", cluster_data("kind")["kind"]


@pytest.fixture
def conda_has(offer, monkeypatch):
    monkeypatch.setattr(machine, "require_tools", lambda: None)
    return partial(offer, "kubernetes-kind", "kind", "kind version")


def test_the_fetched_one_starts_every_published_image(proxy, conda_has, tmp_path):
    conda_has("0.31.0")
    (tmp_path / "bin/go").symlink_to(GO)
    main = f'package main\n\nfunc main() {{ println("kind version {PINNED}") }}\n'
    publish_module(proxy, MODULE, f"v{PINNED}", {"go.mod": f"module {MODULE}\ngo 1.21\n", "main.go": main})

    kind = machine.find_kind(print)

    assert kind.parents[1].name == PINNED
    for release in cluster_data("images")["node_digests"]:
        machine.check_can_start(kind, Version.parse(release))


def test_without_go_an_older_one_starts_what_it_can(conda_has):
    conda_has("0.21.0", "0.31.0")

    kind = machine.find_kind(print)

    assert str(machine.published_release(kind, None)) == "1.36.1"
    with pytest.raises(SetupError, match=r"needs kind 0\.32\.0 or later, and .* is 0\.31\.0"):
        machine.check_can_start(kind, Version.parse("1.37.0"))


def test_the_users_own_may_be_too_old_for_any_release(conda_has, tmp_path):
    (tmp_path / "bin/kind").write_text("#!/bin/sh\necho kind version 0.21.0\n")
    (tmp_path / "bin/kind").chmod(0o755)

    with pytest.raises(SetupError, match=r"needs kind 0\.22\.0 or later"):
        machine.check_can_start(machine.find_kind(print), Version.parse("1.29.2"))
