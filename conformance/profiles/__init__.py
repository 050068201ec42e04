"""Helpers for the scenarios of each --profile. They use only what `conformance.world` exports."""
