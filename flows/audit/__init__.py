"""The record: its entries, its chain and its exports."""
