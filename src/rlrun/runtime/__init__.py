"""The tick, its guards, and everything that talks to the operator."""
