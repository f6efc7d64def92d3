"""The approval API, for agents and scripts that run elsewhere."""
