"""Finds why an export fails, and the repair that makes it pass."""
