"""Compares the results of two releases or configurations (the sides), and tells a race from a regression."""
