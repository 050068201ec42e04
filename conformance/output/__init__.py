"""Writes, locks and replaces the results in the folder that --out names."""
