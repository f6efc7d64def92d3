"""What a flow says about one call. `evaluation.evaluate` is the way in, and nothing here knows the store."""
