"""Writes the reference pages in docs/generated/ from the code. Each module has a `page` function."""
