"""Runs, and all that is written in the same commit as a run."""
