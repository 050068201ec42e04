"""Relays that stand between two real programs: so far, the host-path driver and its provisioner."""
