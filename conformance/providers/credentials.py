"""Ports, certificates and keys for one cluster. There are no tokens, so none can leak into a log."""

import socket
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from conformance.base.components import CONTROLLER_MANAGER, SCHEDULER

LOOPBACK = "127.0.0.1"


def reserve_port() -> socket.socket:
    """Bound but never listening: Go can share such a port, and the kernel offers it to nobody else."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind((LOOPBACK, 0))
    return reservation


class Credentials:
    """Files in a private folder. Each identity is one PEM file with the key and the certificate."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        authority = trustme.CA()
        self.authority = self._write("ca", authority.cert_pem.bytes())
        self.serving = self._issue(authority, "serving", "serving")
        self.admin = self._issue(authority, "admin", "conformance", group="system:masters")
        # The standard user names, so that the release's own RBAC roles are part of what is tested.
        self.users = {
            name: self._issue(authority, name, f"system:{name}") for name in (SCHEDULER, CONTROLLER_MANAGER)
        }
        # etcd trusts whoever its authority signed, so it cannot share the one above.
        etcd_authority = trustme.CA()
        self.etcd_authority = self._write("etcd-ca", etcd_authority.cert_pem.bytes())
        self.etcd = self._issue(etcd_authority, "etcd", "etcd")
        signing_key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        self.service_account_key = self._write("service-account", signing_key)

    def _issue(self, authority: trustme.CA, file: str, user: str, group: str = "conformance") -> Path:
        leaf = authority.issue_cert(LOOPBACK, common_name=user, organization_name=group)
        return self._write(file, leaf.private_key_and_cert_chain_pem.bytes())

    def _write(self, file: str, content: bytes) -> Path:
        path = self._folder / f"{file}.pem"
        path.touch(mode=0o600)
        path.write_bytes(content)
        return path
