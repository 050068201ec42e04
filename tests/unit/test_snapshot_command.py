"""`conformance snapshot` with bad input, and with a server on loopback whose list is long or breaks off."""

import json
import threading
import tracemalloc
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from click.testing import CliRunner

from conformance.api import kubeconfig
from conformance.cli.snapshotting import take_snapshot
from conformance.workloads.reading import header_of, read_snapshot
from tests.support.snapshots import node, pod

OPTIONS = {"--kubeconfig": "config", "--context": "prod", "--out": "s.json"}


class Handler(BaseHTTPRequestHandler):
    """Serves one node and `pages` pages of pods. It has no other kind."""

    def do_GET(self):
        url = urlsplit(self.path)
        page, status, body = int(parse_qs(url.query).get("continue", [1])[0]), 200, {"metadata": {}}
        if url.path == "/version":
            body = {"gitVersion": "v1.33.4"}
        elif url.path == "/api/v1/nodes":
            body["items"] = [node("n1")]
        elif url.path != "/api/v1/pods":
            status = 404
        elif page == self.server.breaks_at:
            status, body = 410, {"message": "The continue token is too old."}
        else:
            body["items"] = [pod(f"p{page}-{each}", "n1", labels={"a": "x" * 5000}) for each in range(20)]
            body["metadata"] = {"continue": str(page + 1)} if page < self.server.pages else {}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.breaks_at = 2, None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        content = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "users": [{"name": "u", "user": {"token": "t"}}],
            "contexts": [{"name": "prod", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "prod",
        }
        (tmp_path / "config").write_text(json.dumps(content))
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("KUBECONFIG", "config")
        yield server
        server.shutdown()


def take(options=OPTIONS):
    return CliRunner().invoke(take_snapshot, [f"{key}={value}" for key, value in options.items()])


@pytest.mark.parametrize("option", OPTIONS)
def test_no_option_has_a_default(server, option):
    missing = take({key: value for key, value in OPTIONS.items() if key != option})
    empty = take(OPTIONS | {option: ""})

    assert [(each.exit_code, option in each.output) for each in (missing, empty)] == [(2, True)] * 2


@pytest.mark.parametrize("content", [b"notes", b"\xff\x00\x01", json.dumps({"items": [node("n1")]}).encode()])
def test_a_file_of_the_users_is_never_overwritten(server, tmp_path, content):
    (tmp_path / "s.json").write_bytes(content)

    result = take()

    assert (result.exit_code, "would be lost" in result.output) == (2, True), result.output
    assert (tmp_path / "s.json").read_bytes() == content


@pytest.mark.parametrize("out", [".", "config", "config/s.json"])
def test_an_out_that_cannot_be_written_is_refused(server, out):
    result = take(OPTIONS | {"--out": out})

    assert (result.exit_code, "Give another --out" in result.output) == (2, True), result.output


def test_an_empty_file_and_a_snapshot_are_replaced(server, tmp_path):
    (tmp_path / "s.json").touch()
    first = take()
    server.pages = 3
    second = take()

    snapshot = read_snapshot(tmp_path / "s.json")
    assert (first.exit_code, second.exit_code, len(snapshot["Pod"])) == (0, 0, 60)
    assert (header_of(snapshot).listed, header_of(snapshot).forbidden) == (("Pod", "Node"), ())


def test_a_list_that_breaks_off_leaves_the_earlier_snapshot(server, tmp_path):
    take()
    before, server.breaks_at = (tmp_path / "s.json").read_bytes(), 2

    result = take()

    assert (result.exit_code, "pods broke off after 20 objects" in result.output) == (3, True), result.output
    assert sorted(each.name for each in tmp_path.iterdir()) == ["config", "s.json"]
    assert (tmp_path / "s.json").read_bytes() == before


def test_the_snapshot_is_never_in_memory_whole(server, tmp_path, monkeypatch):
    # Reading the kubeconfig reserves a buffer of this size.
    monkeypatch.setattr(kubeconfig, "_MOST_MIB", 1)
    take()
    server.pages = 100

    tracemalloc.start()
    take()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < (tmp_path / "s.json").stat().st_size / 3
