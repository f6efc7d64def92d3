"""The approval engine. It knows nothing of Teams, cards or serving HTTP."""
