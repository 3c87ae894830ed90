"""The boxes of the diagram. Each says which topics it reads and writes, and calls an algorithm."""
