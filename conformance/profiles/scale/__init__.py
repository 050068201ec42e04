"""Thousands of pods, and what they cost."""
