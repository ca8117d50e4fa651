"""States and transitions: events in, a joint command out, no I/O."""
