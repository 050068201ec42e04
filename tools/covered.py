"""Builds a scheduler and a controller manager with coverage counters, and collects them as a pytest plugin.

Go writes its counters as a program exits, and the suite kills its programs. So these builds exit on
SIGUSR1, as abruptly as if they were killed, and the plugin sends that signal first.
"""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from conformance.base import timeouts
from conformance.base.children import Child
from conformance.base.components import API_SERVER, CONTROLLER_MANAGER, SCHEDULER
from conformance.base.versions import Version
from conformance.binaries.go import GoSource

MODULE = "k8s.io/kubernetes/"
TREES = ("pkg/scheduler", "pkg/controller/volume")
_COMMANDS = {SCHEDULER: "NewSchedulerCommand", CONTROLLER_MANAGER: "NewControllerManagerCommand"}
_MAIN = """package main

import (
	"os"
	"os/signal"
	"syscall"

	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	_ "k8s.io/component-base/metrics/prometheus/version"
	"k8s.io/kubernetes/cmd/%s/app"
)

func main() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		<-asked
		os.Exit(0)
	}()
	os.Exit(cli.Run(app.%s()))
}
"""


class CoveredSource(GoSource):
    name = "go-cover"

    def _make(self, package: str, release: Version, scratch: Path) -> None:
        api_server = GoSource(self._say).fetch(release)[API_SERVER]
        self._say(f"Building Kubernetes {release} with statement counters. That takes minutes, once.")
        for name, command in _COMMANDS.items():
            (scratch / name).mkdir()
            (scratch / name / "main.go").write_text(_MAIN % (name, command))
        # Go starts its counting from the main package, so that package has to be counted too.
        counted = ",".join(["./...", *(f"{MODULE}{tree}/..." for tree in TREES)])
        commands = [f"./{name}" for name in _COMMANDS]
        self.build_kubernetes(scratch, release, commands, ["-cover", f"-coverpkg={counted}"])
        (scratch / "prefix/bin" / API_SERVER).symlink_to(api_server)


def pytest_configure(config: pytest.Config) -> None:
    kill = Child.close

    def exit_and_kill(child: Child) -> None:
        with suppress(psutil.Error, subprocess.TimeoutExpired):
            if Path(psutil.Process(child.group).exe()).name in _COMMANDS:
                os.kill(child.group, signal.SIGUSR1)
                child.wait(timeouts.KILL_S)
        kill(child)

    patch = pytest.MonkeyPatch()
    patch.setattr(Child, "close", exit_and_kill)
    config.add_cleanup(patch.undo)
