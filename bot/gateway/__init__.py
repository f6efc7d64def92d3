"""The MCP gateway: other agents call the flow's tools, and the bot runs them under its rules."""
