"""What a robot is: its joints, its model, and the state and command that cross a backend."""
