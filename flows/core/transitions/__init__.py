"""The two machines: how an event changes a request, and its run. The way in is `machine.apply`."""
