"""Looking after the machine that runs the suite."""
