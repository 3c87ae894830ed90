"""What the Numba kernels of every folder share."""
