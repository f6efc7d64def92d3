"""What each kind of user can do."""
