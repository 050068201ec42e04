"""Making clusters for scenarios to run on."""
