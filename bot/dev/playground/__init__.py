"""A local mock of Teams: a page, and a Bot Connector on loopback."""
