"""The evidence of a qualification, and the pure function that judges it. Nothing here needs a cluster."""
