"""The MuJoCo backend and what shows it."""
