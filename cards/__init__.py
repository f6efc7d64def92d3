"""Pure functions from a request to an Adaptive Card, and from a click back to an answer."""
