"""Training of a descriptor's support vector machine."""
