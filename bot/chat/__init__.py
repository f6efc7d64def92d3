"""What any chat can do, whichever service carries it."""
