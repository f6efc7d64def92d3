"""The local stand-in for Teams: a page, and a Bot Connector on loopback."""
