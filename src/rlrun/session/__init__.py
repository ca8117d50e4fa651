"""Putting a run together: its policies, its backend, its interfaces, and Session on top."""
