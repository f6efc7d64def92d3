"""The records, and the request and run machines. No I/O, no clock, no English and no provider's format."""
