"""States and transitions: events in, a joint command and notices out, and no I/O."""
