"""The rig's graph of stages, and the scheduler that runs it offline, live or on stills."""
