"""Fits the robot to goals over a whole clip. Retargeting and editing both use it."""
