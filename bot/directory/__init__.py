"""Where the bot learns who is whose manager, and who is in a group."""
