"""The search for bugs that no scenario describes."""
