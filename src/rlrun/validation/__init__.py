"""Is an export fit for the robot, by what margins, and if not, why? See docs/validation.md."""
