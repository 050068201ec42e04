from contextlib import ExitStack, closing

import pytest

from conformance.binaries.cache import CACHE_VARIABLE
from conformance.binaries.conda import CHANNEL_VARIABLE
from conformance.binaries.release import ETCD_MIRROR_VARIABLE, MIRROR_VARIABLE
from tests.support.mirrors import Channel, EtcdMirror, ReleaseMirror, publish_module, saying

MAIN = """package main

import "k8s.io/component-base/version"

func main() { println("Kubernetes", version.Get()) }
"""
VERSION = """package version

var gitVersion, gitMajor, gitMinor = "v0.0.0-master", "", ""

func Get() string { return gitVersion + " " + gitMajor + " " + gitMinor + " on %s" }
"""
GO_MOD = """module k8s.io/kubernetes
go %s
require k8s.io/component-base v0.0.0
replace k8s.io/component-base => ./staging/src/k8s.io/component-base
"""


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "my cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture
def channel(tmp_path, monkeypatch):
    with closing(
        Channel(tmp_path / "channel", ["1.28.0", "1.33.1", "1.33.4", "1.34.3", "1.39.0"])
    ) as channel:
        monkeypatch.setenv(CHANNEL_VARIABLE, channel.url)
        yield channel


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    with closing(ReleaseMirror(tmp_path / "mirror")) as mirror:
        monkeypatch.setenv(MIRROR_VARIABLE, mirror.url)
        mirror.publish("1.36.1", stable=True)
        yield mirror


@pytest.fixture
def etcd_mirror(tmp_path, monkeypatch):
    with closing(EtcdMirror(tmp_path / "etcd mirror")) as mirror:
        monkeypatch.setenv(ETCD_MIRROR_VARIABLE, mirror.url)
        yield mirror


@pytest.fixture
def offer(tmp_path, monkeypatch):
    """Makes conda-forge have these releases of a package. The PATH then has no Go, etcd or kind."""
    (tmp_path / "bin").mkdir()
    for tool in ("rm", "sleep"):
        (tmp_path / "bin" / tool).symlink_to(f"/bin/{tool}")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with ExitStack() as servers:

        def offer(package, program, says, *versions):
            others = [(package, each, {program: saying(f"{says} {each}")}) for each in versions]
            channel = servers.enter_context(closing(Channel(tmp_path / "offers", [], others)))
            monkeypatch.setenv(CHANNEL_VARIABLE, channel.url)
            return channel

        yield offer


@pytest.fixture
def proxy(go, tmp_path, monkeypatch):
    """Tiny modules that are laid out as Kubernetes' are. Their programs print their stamp."""
    folder = tmp_path / "proxy"
    commands = ("kube-apiserver", "kube-scheduler", "kube-controller-manager")
    for release, language in (("35.2", "1.21"), ("35.10", "1.21"), ("38.0-rc.1", "1.21"), ("39.0", "1.999")):
        files = {"go.mod": GO_MOD % language, **{f"cmd/{name}/main.go": MAIN for name in commands}}
        publish_module(folder, "k8s.io/kubernetes", f"v1.{release}", files)
        staged = {"go.mod": "module k8s.io/component-base\n", "version/base.go": VERSION % f"v0.{release}"}
        publish_module(folder, "k8s.io/component-base", f"v0.{release}", staged)
    settings = {"GOPROXY": folder.as_uri(), "GOSUMDB": "off", "GOTOOLCHAIN": "local", "GOENV": "off"}
    for name, value in {**settings, "GOMODCACHE": str(tmp_path / "modules")}.items():
        monkeypatch.setenv(name, value)
    yield folder
    # Go makes its module cache read-only.
    for path in (tmp_path / "modules").rglob("*/"):
        path.chmod(0o700)
