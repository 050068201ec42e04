"""Gets the programs from conda-forge, the official downloads, Go modules or a folder."""
