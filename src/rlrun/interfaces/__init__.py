"""How people and programs operate a run, and see it."""
