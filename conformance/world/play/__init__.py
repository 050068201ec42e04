"""Worlds that are given as data: a list of steps, and a verdict that needs no model of the scheduler."""
