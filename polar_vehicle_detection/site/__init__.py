"""A fixed site: its lines and zones, the events at them, and its camera's place over the road."""
