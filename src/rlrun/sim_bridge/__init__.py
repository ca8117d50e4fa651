"""The MuJoCo backend, and the virtual robot that puts it on DDS."""
