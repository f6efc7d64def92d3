"""Keeping documents, and reading them. Only a flow with `attachments` imports this."""
