"""Every sentence that requesters and reviewers read."""
