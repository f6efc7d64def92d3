"""The request and run state machines. No I/O and no clock: time is passed in."""
