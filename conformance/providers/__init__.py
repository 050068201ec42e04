"""Providers make the clusters that scenarios run on."""
