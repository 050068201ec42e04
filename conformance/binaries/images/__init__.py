"""Node images for kind: building one with no registry, and taking the programs out of one."""
