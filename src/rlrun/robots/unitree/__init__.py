"""The real G1: the Unitree SDK's protocol, spoken directly on cyclonedds."""
