"""Nodes and storage, fake or real, each behind one base class. docs/architecture.md orders the locks."""
