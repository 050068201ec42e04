"""Builds node images for kind without a registry, and takes the programs out of a node image."""
