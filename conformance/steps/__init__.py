"""Scenarios as data, for search and replay. Like a profile, it uses only what `conformance.world` exports."""
