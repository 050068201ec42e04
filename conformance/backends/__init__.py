"""Nodes and storage, fake or real, each behind one protocol. docs/architecture.md has the order of locks."""
