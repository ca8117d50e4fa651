"""From files on disk to something that steps."""
