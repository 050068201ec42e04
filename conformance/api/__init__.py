"""Talks to a cluster in plain dicts, so that no typed model drops or refuses a field."""
