"""Reads the user's manifests and snapshots."""
