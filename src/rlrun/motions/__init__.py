"""Motion files, with no policy in them: readers, checks and conversion."""
