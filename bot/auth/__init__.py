"""Who is calling: a caller's key, and the tokens of Teams and Entra."""
