"""Recorded runs: writing them, reading them and replaying them."""
