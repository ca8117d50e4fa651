"""The window and the video, each drawn in a process of its own."""
