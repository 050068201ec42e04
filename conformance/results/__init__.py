"""The results of a run as typed values, and the files that store them."""
