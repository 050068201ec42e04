"""Talking to a cluster in plain dicts, so that no field is dropped or refused by a typed model."""
