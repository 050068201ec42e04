"""Faults in what etcd has stored."""

import json
import socket
import subprocess
import time
from base64 import b64encode
from http.client import HTTPConnection

from .base import Fault


class LosesStored(Fault):
    """etcd comes back without the objects of one resource. A first start of it, out of sight, drops them."""

    def __init__(self, resource):
        # "0" is the character after "/".
        bounds = {"key": f"/registry/{resource}/", "range_end": f"/registry/{resource}0"}
        self._range = json.dumps({name: b64encode(key.encode()).decode() for name, key in bounds.items()})

    def before_start(self, program, arguments):
        kept = [each for each in arguments if each.startswith(("--name=", "--data-dir="))]
        with _reserved_port() as client, _reserved_port() as peer:
            address, peer_address = ("{}:{}".format(*each.getsockname()) for each in (client, peer))
            urls = [f"--{use}-client-urls=http://{address}" for use in ("listen", "advertise")]
            with subprocess.Popen(
                [program, *kept, *urls, f"--listen-peer-urls=http://{peer_address}"]
            ) as etcd:
                try:
                    while etcd.poll() is None and not self._has_deleted(address):
                        time.sleep(0.05)
                finally:
                    etcd.terminate()

    def _has_deleted(self, address):
        connection = HTTPConnection(address)
        try:
            connection.request("POST", "/v3/kv/deleterange", self._range)
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()


def _reserved_port():
    """Bound but not listening, so that etcd can take it and the kernel offers it to nobody else."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation
