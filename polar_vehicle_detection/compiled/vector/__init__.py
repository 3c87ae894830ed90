"""Kernels written in explicit vectors, through Numba's private API.

`test/compiled/test_vector.py` has the same algorithms in plain NumPy. Read that first.
"""
