"""The only way to change a run: commands, queries, and the worker that does the jobs."""
