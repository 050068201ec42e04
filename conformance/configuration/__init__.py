"""Reads the user's own control-plane settings, and works out what they mean for a case."""
