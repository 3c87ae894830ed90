"""Many jobs at once: spread over workers, and resumed where they stopped."""
