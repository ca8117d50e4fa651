"""A person's motion: its files, and the body that is found in them."""
