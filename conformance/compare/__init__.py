"""Compares two sides, and tells a race from a regression."""
