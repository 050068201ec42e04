"""Getting the programs: from conda-forge, or from a folder that the user names."""
