"""What a scenario touches."""
