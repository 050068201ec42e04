"""How the existing provider logs in, and with which rights."""

import json
from pathlib import Path

import pytest
import yaml

from conformance.api.kubeconfig import connected
from tests.support.runs import (
    conformance_run,
)


def test_impersonating_context_has_only_the_rights_that_it_asks_for(tmp_path, theirs):
    content = yaml.safe_load(theirs.kubeconfig.read_text())
    content["users"][0]["user"] |= {
        "as": "zoë",
        "as-uid": "7",
        "as-groups": ["readers", "guests"],
        "as-user-extra": {"example.com/team": ["a", "b"]},
    }
    (file := tmp_path / "config").write_text(yaml.safe_dump(content))

    with connected(file, "local") as client:
        review = client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    run = conformance_run(tmp_path, "--provider=existing", "--kubeconfig=config", "--context=local")

    assert review["status"]["userInfo"] == {
        "username": "zoë",
        "uid": "7",
        "groups": ["readers", "guests", "system:authenticated"],
        "extra": {"example.com/team": ["a", "b"]},
    }
    assert (run.status, "namespaces: " in run.output) == (3, True), run.output


@pytest.mark.parametrize(
    ("token", "status", "says"),
    [("s3cret\n", 3, "does not accept the context's user"), ("s3c\nret", 2, "unprintable or non-ASCII")],
)
def test_token_file_is_never_quoted(tmp_path, theirs, token, status, says):
    content = yaml.safe_load(theirs.kubeconfig.read_text())
    content["users"][0]["user"] = {"tokenFile": "token"}
    (tmp_path / "token").write_text(token)
    (tmp_path / "config").write_text(yaml.safe_dump(content))

    run = conformance_run(tmp_path, "--provider=existing", "--kubeconfig=config", "--context=local")

    assert (run.status, says in run.output, "s3c" in run.output) == (status, True, False), run.output


PLUGIN = """#!/bin/sh
[ "$1 $MINOR" = "log-in 1.30" ] || { echo "Please log in." >&2; exit 1; }
cat "$(dirname "$0")/credential.json"
"""


def with_exec_plugin(folder, theirs, argument):
    """Several contexts, of which the current one is broken, in a file as an editor on Windows saves it."""
    content = yaml.safe_load(theirs.kubeconfig.read_text())
    pem = Path(content["users"][0]["user"]["client-key"]).read_text()
    version = "client.authentication.k8s.io/v1"
    status = {"clientCertificateData": pem, "clientKeyData": pem}
    home = folder / "my kube"
    home.mkdir()
    (home / "credential.json").write_text(
        json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    )
    (home / "plugin").write_text(PLUGIN)
    (home / "plugin").chmod(0o755)
    variables = [{"name": "MINOR", "value": "1.30"}]
    command = {"apiVersion": version, "command": "./plugin", "args": [argument], "env": variables}
    content["users"] = [{"name": "plugged", "user": {"exec": command}}]
    content["contexts"] += [{"name": "1.30", "context": {"cluster": "local", "user": "plugged"}}]
    content["contexts"][0]["context"]["cluster"] = "gone"
    text = yaml.safe_dump(content).replace("'1.30'", "1.30")
    (home / "config").write_text(text, encoding="utf-8-sig", newline="\r\n")
    return ["--provider=existing", f"--kubeconfig={home / 'config'}", "--context=1.30"]


def test_kubeconfig_as_people_have_it(tmp_path, theirs):
    options = with_exec_plugin(tmp_path, theirs, "log-in")

    run = conformance_run(tmp_path, *options, "--only=binding.claim-terminating")

    assert (run.status, run.report["result"]) == (0, "success"), run.output


def test_exec_plugin_that_fails_is_quoted(tmp_path, theirs):
    run = conformance_run(tmp_path, *with_exec_plugin(tmp_path, theirs, "expired"))

    assert (run.status, run.out.exists()) == (2, False)
    assert "gave no credentials" in run.output
    assert "Please log in." in run.output


def test_missing_rights_are_named_before_anything_is_made(tmp_path, theirs):
    options = ["--provider=existing", f"--kubeconfig={theirs.schedulers_kubeconfig}", "--context=local"]

    run = conformance_run(tmp_path, *options)

    assert run.status == 3
    assert "namespaces: create, patch, delete" in run.output
