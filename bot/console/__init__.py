"""The console: a tab in Teams that reads the record. It decides nothing."""
