"""What the suite plays around the real control plane."""
