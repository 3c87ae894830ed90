"""The rig file, the graph of stages, and pairing by time."""
