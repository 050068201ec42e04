"""Relays between two real programs: a component and its API server, or a provisioner and its CSI driver."""
