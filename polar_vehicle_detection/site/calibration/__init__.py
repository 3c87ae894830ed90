"""A fixed camera's focal length and mount, from the picture alone."""
