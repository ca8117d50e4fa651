"""Trains policies on the CPU, with the observations and actions of the deployment's own code."""
