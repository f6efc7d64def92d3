"""Tests wait for a condition, never for a fixed time."""

import time


def until(condition, timeout=30, about=""):
    """Returns the first true value. `about` can be a function, called only for the failure's message."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"still not so after {timeout}s: {about() if callable(about) else about}")
        time.sleep(0.01)
    return value
