"""When a call is evaluated, and the look-ups that `flows.policy` is given for that."""
