"""Checks whether an upgrade is safe or a feature gate is ready, and finds the release that broke a case.

The old and the new side are the two releases that are compared, or one release with the gate off and on.
"""
