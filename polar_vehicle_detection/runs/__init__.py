"""A run's folder of results, and batches of jobs that resume where they stopped."""
