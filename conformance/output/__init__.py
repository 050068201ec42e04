"""Owns the folder that --out names."""
