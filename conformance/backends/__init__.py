"""Fake and real nodes and storage for a case. docs/architecture.md gives the order of taking locks."""
