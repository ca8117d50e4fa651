"""Training logs: reading them, and judging whether a run learns."""
