"""`run --disturb`: each case that passes is played again, with a fault at one point at a time."""
