"""The kinds of action, which `kinds.py` lists, and what they share."""
