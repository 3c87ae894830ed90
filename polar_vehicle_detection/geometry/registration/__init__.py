"""How another camera's pixels lie in the primary camera's picture."""
