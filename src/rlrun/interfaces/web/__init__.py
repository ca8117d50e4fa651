"""The browser view, which runs in a process of its own."""
