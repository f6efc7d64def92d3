"""What goes into the machines and what comes out: events, jobs and notices."""
