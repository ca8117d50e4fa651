"""The browser view and the ROS node, each in a process of its own beside the desk."""
