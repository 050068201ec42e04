"""Relays that stand between two real programs: so far, a CSI driver and its provisioner."""
