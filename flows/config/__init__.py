"""The flow file: its keys, its errors, its conditions, and the files that it refers to."""
