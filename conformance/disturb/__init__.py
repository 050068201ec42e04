"""`run --disturb`: each case that passes runs again, with a fault at one point at a time."""
