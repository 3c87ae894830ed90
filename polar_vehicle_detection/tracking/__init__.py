"""Association, filtering and track life."""
