"""The vector kernels that turn a mosaic into Stokes planes."""
