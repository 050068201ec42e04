"""Makes the ports, certificates and keys of one cluster. There are no tokens, so none can leak into a log."""

import socket
from pathlib import Path

import trustme

from conformance.base.components import CONTROLLER_MANAGER, SCHEDULER

LOOPBACK = "127.0.0.1"


def reserve_port() -> socket.socket:
    """Reserve a port: bind it without listening. A Go program can still bind it by its number."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind((LOOPBACK, 0))
    return reservation


class Credentials:
    """Writes PEM files into a private folder. Each identity is one file with its key and certificate."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        authority = trustme.CA()
        self.authority = self._write("ca", authority.cert_pem.bytes())
        self._trusted = [authority.cert_pem.bytes()]
        self.serving = self._issue(authority, "serving", "serving")
        self.admin = self._issue(authority, "admin", "conformance", group="system:masters")
        # The standard user names, so that the release's own RBAC roles are part of what is tested.
        self.users = {
            name: self._issue(authority, name, f"system:{name}") for name in (SCHEDULER, CONTROLLER_MANAGER)
        }
        # A server verifies the certificate of each request, but checks no signature of one that it trusts
        # by itself. That saves an eighth of the API server's CPU.
        self.client_roots = self._write("client-ca", b"".join(self._trusted))
        # etcd gives full access to any certificate from its CA, so it gets a CA of its own.
        etcd_authority = trustme.CA()
        self.etcd_authority = self._write("etcd-ca", etcd_authority.cert_pem.bytes())
        self.etcd = self._issue(etcd_authority, "etcd", "etcd")
        self.service_account_key = self._write("service-account", trustme.CA().private_key_pem.bytes())

    def trust(self, authority: bytes) -> None:
        """Accept another CA's servers and clients too."""
        for file in (self.authority, self.client_roots):
            file.write_bytes(file.read_bytes() + authority)

    def serving_flags(self, address: str, port: int, folder: Path) -> dict[str, object]:
        """Return the flags that make a component serve TLS on this port, with this cluster's own CA.

        `folder` is the path at which the program sees these files.
        """
        return {
            "bind-address": address,
            "secure-port": port,
            "tls-cert-file": folder / self.serving.name,
            "tls-private-key-file": folder / self.serving.name,
            "client-ca-file": folder / self.client_roots.name,
        }

    def _issue(self, authority: trustme.CA, file: str, user: str, group: str = "conformance") -> Path:
        leaf = authority.issue_cert(LOOPBACK, common_name=user, organization_name=group)
        self._trusted.append(leaf.cert_chain_pems[0].bytes())
        return self._write(file, leaf.private_key_and_cert_chain_pem.bytes())

    def _write(self, file: str, content: bytes) -> Path:
        path = self._folder / f"{file}.pem"
        path.touch(mode=0o600)
        path.write_bytes(content)
        return path
