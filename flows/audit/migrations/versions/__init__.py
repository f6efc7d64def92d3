"""One file for each version of the archive's tables."""
