"""Training of the models that recognition runs."""
