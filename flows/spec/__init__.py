"""The flow file: its schema, loading, faults and rules."""
