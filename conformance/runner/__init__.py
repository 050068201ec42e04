"""Runs cases on one side, in this process or in a child."""
