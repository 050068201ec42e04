"""Runs a real component with a fault: faulty.py FAULT PROGRAM ARGUMENT..."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import faults

from conformance.relay.api import ApiRelay


def _beside(path, content):
    changed = Path(f"{path}.faulty")
    changed.write_text(json.dumps(content))
    return str(changed)


def _relayed(kubeconfig, fault):
    content = json.loads(Path(kubeconfig).read_text())
    cluster, user = content["clusters"][0]["cluster"], content["users"][0]["user"]
    authority, identity = Path(cluster["certificate-authority"]), Path(user["client-certificate"])
    relay = ApiRelay(cluster["server"], authority, identity, authority.with_name("serving.pem"))
    relay.fault, cluster["server"] = fault, relay.url
    return _beside(kubeconfig, content)


def _with_fault(argument, fault):
    flag, _, path = argument.partition("=")
    if flag == "--kubeconfig" and fault.needs_relay:
        return [f"{flag}={_relayed(path, fault)}", "--kube-api-content-type=application/json"]
    if flag != "--config":
        return [argument]
    config = json.loads(Path(path).read_text())
    fault.configure(config)
    if fault.needs_relay:
        connection = config["clientConnection"]
        connection.update(
            kubeconfig=_relayed(connection["kubeconfig"], fault), contentType="application/json"
        )
    return [f"{flag}={_beside(path, config)}"]


if __name__ == "__main__":
    description, program, *arguments = sys.argv[1:]
    fault = faults.named(description)
    fault.before_start(program, arguments)
    argv = [program, *(each for argument in fault.flags(arguments) for each in _with_fault(argument, fault))]
    if not (fault.needs_relay or fault.hears_sigterm):
        os.execv(program, argv)
    with subprocess.Popen(argv) as real:

        def pass_on(*_):
            fault.on_sigterm(arguments)
            real.terminate()

        signal.signal(signal.SIGTERM, pass_on)
    sys.exit(real.returncode)
