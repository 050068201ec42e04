"""Relays are proxies between a component and its API server, or between a provisioner and its CSI driver."""
