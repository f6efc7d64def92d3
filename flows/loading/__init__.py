"""Turns a checked flow file into live actions, rules and groups."""
