"""Builds programs from their Go modules, through a generated module that depends on them.

`go install` refuses k8s.io/kubernetes, whose go.mod replaces its staging modules with folders that the
module does not hold. The generated go.mod replaces each with its published version instead.

This needs Go 1.21 or later, which can fetch a newer toolchain. Go's own caches grow by gigabytes, and
`go clean -cache -modcache` empties them. A vendor's build has no module, so it cannot be built here.
"""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

from conformance.base import children, timeouts
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from conformance.base.data import cluster_data
from conformance.base.errors import SetupError
from conformance.base.logs import error_lines
from conformance.base.versions import Version
from conformance.binaries.cache import KIND, KUBERNETES, PROGRAMS, Say, releases_among
from conformance.binaries.source import Source

_KUBERNETES = "k8s.io/kubernetes"
_OWN_MODULES = {ETCD: "go.etcd.io/etcd/server/v3", KIND: "sigs.k8s.io/kind"}
_STAMPED = ("k8s.io/component-base/version", "k8s.io/client-go/pkg/version")
_PROGRESS_S = 20
_TOO_OLD = re.compile(r"requires go >= ((\d+\.\d+)\S*) \(running")


class GoSource(Source):
    name = "go"
    title = "The Go module proxy"
    # These override the user's cross-compiling and workspace settings. Proxy and cache settings still apply.
    settings: ClassVar[dict[str, str]] = {
        "CGO_ENABLED": "0",
        "GO111MODULE": "on",
        "GOFLAGS": "-mod=mod -trimpath -buildvcs=false",
        "GOWORK": "off",
        "GOOS": "",
        "GOARCH": "",
    }

    def _offered(self, wanted: Version | None) -> list[Version]:
        with self._cache.scratch() as scratch:
            go = _Module(scratch, self.settings, self._list_timeout_s, self._say).go
            listing = go("list the releases", ["list", "-m", "-versions", _KUBERNETES])
            releases = releases_among(listing.split())
            # A Go proxy lists only the versions that it has served before, so ask for this one by name.
            if wanted and wanted.patch is not None and wanted not in releases and "+" not in wanted.suffix:
                asked = ["list", "-m", "-e", "-f", "{{if not .Error}}{{.Version}}{{end}}"]
                found = go(f"look for {wanted}", [*asked, f"{_KUBERNETES}@v{wanted}"])
                releases += releases_among(found.split())
            return releases

    def _make(self, package: str, release: Version, scratch: Path) -> None:
        if module := _OWN_MODULES.get(package):
            (name,) = PROGRAMS[package]
            self._say(f"Building {name} {release} from its Go modules")
            flags = ["-ldflags=-s -w", f"-o={scratch}/prefix/bin/{name}"]
            self._build(scratch, module, release, [module], flags)
        else:
            what = "Kubernetes" if package == KUBERNETES else package
            self._say(f"Building {what} {release} from its Go modules. That takes minutes, but is cached.")
            commands = [f"{_KUBERNETES}/cmd/{name}" for name in PROGRAMS[package]]
            self.build_kubernetes(scratch, release, commands)

    def build_kubernetes(
        self, scratch: Path, release: Version, commands: Sequence[str], flags: Sequence[str] = ()
    ) -> None:
        """Build commands into scratch/prefix/bin. A command may be a folder in `scratch`, as in ./name."""
        stamp = {"gitVersion": f"v{release}", "gitMajor": release.major, "gitMinor": release.minor}
        stamps = [f"-X {stamped}.{name}={value}" for stamped in _STAMPED for name, value in stamp.items()]
        flags = [*flags, f"-ldflags=-s -w {' '.join(stamps)}", f"-o={scratch}/prefix/bin"]
        self._build(scratch, _KUBERNETES, release, commands, flags)

    def _build(
        self, scratch: Path, module: str, release: Version, commands: Sequence[str], flags: Sequence[str]
    ) -> None:
        (scratch / "prefix/bin").mkdir(parents=True)
        go, what = _Module(scratch, self.settings, self._list_timeout_s, self._say).go, f"{module} {release}"
        path = go(f"fetch {what}", ["list", "-m", "-f", "{{.GoMod}}", f"{module}@v{release}"])
        upstream = go(f"read {what}", ["mod", "edit", "-json", path.splitlines()[-1]])
        (scratch / "go.mod").write_text(_depending_on(module, release, json.loads(upstream)))
        listed = go(
            f"fetch {what} and its dependencies",
            ["list", "-deps", "-f", "{{if .Stale}}stale{{end}}", *commands],
            lambda log: f"fetching module {log.count('go: downloading')}",
        )
        stale = listed.split().count("stale")

        def progress(log: str) -> str:
            done = len(log.splitlines())
            return f"compiling package {done} of {stale}" if done < stale else "linking"

        go(f"build {what}", ["build", "-v", *flags, *commands], progress)


class _Module:
    """A generated module in a scratch folder, in which go commands run."""

    def __init__(self, folder: Path, settings: dict[str, str], timeout_s: float, say: Say) -> None:
        self._folder, self._timeout_s, self._say = folder, timeout_s, say
        # Go's temporary files go with the scratch folder, even if the run is killed.
        self._environment = os.environ | settings | {"GOTMPDIR": str(folder)}
        (folder / "go.mod").write_text("module conformance.test/build\n")

    def go(self, purpose: str, arguments: Sequence[str], progress: Callable[[str], str] | None = None) -> str:
        """Run go and return its output. `progress` describes a long step from its output so far."""
        if not (go := shutil.which("go")):
            raise SetupError("--source go needs the go command. Install Go, and put it on the PATH.")
        log, began, status = self._folder / "go.log", time.monotonic(), None
        limit_s = timeouts.GO_STEP_S if progress else self._timeout_s
        argv = [go, "-C", str(self._folder), *arguments]
        with log.open("wb") as output, closing(children.Child(argv, output, self._environment)) as child:
            while status is None:
                try:
                    status = child.wait(min(_PROGRESS_S, limit_s))
                except subprocess.TimeoutExpired:
                    if (spent_s := int(time.monotonic() - began)) >= limit_s:
                        late = f"Go did not {purpose} in {limit_s:g} s. Check the network and GOPROXY."
                        raise SetupError(late) from None
                    if progress:
                        stage = progress(log.read_text(errors="replace"))
                        self._say(f"  {spent_s // 60}:{spent_s % 60:02} {stage}")
        printed = log.read_text(errors="replace")
        if status == 0:
            return printed
        lines = printed.splitlines()
        causes = "\n".join(line for line in lines if " " in line and "go: downloading" not in line)
        too_old = _TOO_OLD.search(causes)
        # Keep a GOTOOLCHAIN that names a version. Override `local`, which many installations set by default.
        if too_old and not self._environment.get("GOTOOLCHAIN", "").startswith("go"):
            needed, minor = too_old.groups()
            wanted = cluster_data("versions")["go_toolchains"].get(minor, needed)
            toolchain = f"go{wanted}.0" if wanted == minor else f"go{wanted}"
            self._environment["GOTOOLCHAIN"] = toolchain
            self._say(f"That needs Go {needed}, so go fetches {toolchain} into its cache.")
            return self.go(purpose, arguments, progress)
        hint = "Check GOPROXY, or name another release"
        if too_old or "toolchain" in causes:
            hint = "Install a newer Go, or set GOTOOLCHAIN to a version that GOPROXY has"
        raise SetupError(f"Go could not {purpose}. {hint}. It said:\n{error_lines(causes)}")


def _depending_on(module: str, release: Version, own: dict[str, Any]) -> str:
    """Return a go.mod that builds the module in the same way as the module's `own` go.mod does."""
    lines = ["module conformance.test/build", f"go {own['Go']}", f"require {module} v{release}"]
    lines += [f"godebug {each['Key']}={each['Value']}" for each in own.get("GoDebug") or []]
    published = f"v0.{release.minor}.{release.patch}{release.suffix}"
    for each in own.get("Replace") or []:
        old, new = each["Old"]["Path"], each["New"]
        if new["Path"].startswith("./staging/"):
            lines.append(f"replace {old} => {old} {published}")
        elif "Version" in new:
            lines.append(f"replace {old} => {new['Path']} {new['Version']}")
    return "\n".join(lines) + "\n"


class RaceSource(GoSource):
    """Builds the scheduler and the controller manager with Go's race detector, for --race.

    The API server and etcd are ordinary builds, because the detector would make them ten times as slow.
    """

    name = "go-race"
    settings: ClassVar[dict[str, str]] = {**GoSource.settings, "CGO_ENABLED": "1"}

    def fetch(self, release: Version, package: str = KUBERNETES) -> dict[str, Path]:
        if package == KUBERNETES:
            return super().fetch(release)
        return GoSource(self._say).fetch(release, package)

    def _make(self, package: str, release: Version, scratch: Path) -> None:
        if not (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")):
            raise SetupError("--race needs a C compiler. Install gcc or clang, or name one in CC.")
        api_server = GoSource(self._say).fetch(release)[API_SERVER]
        self._say(f"Building Kubernetes {release} with the race detector. That takes minutes, but is cached.")
        commands = [f"{_KUBERNETES}/cmd/{name}" for name in (SCHEDULER, CONTROLLER_MANAGER)]
        self.build_kubernetes(scratch, release, commands, ["-race"])
        (scratch / "prefix/bin" / API_SERVER).hardlink_to(api_server)
