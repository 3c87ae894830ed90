"""How large vehicles are. Rows follow VEHICLE_TYPES."""

import numpy as np

# Length, width and height.
SIZES_M = np.array([[4.1, 1.7, 1.5], [4.6, 1.85, 1.75], [5.2, 1.95, 2.15], [9.5, 2.5, 3.3]])
# The spread within a type, as a share of its length / height, width / height and height.
SPREADS = np.array([[0.11, 0.08, 0.06], [0.1, 0.07, 0.07], [0.13, 0.1, 0.12], [0.3, 0.12, 0.15]])
SHARES_OF_TRAFFIC = np.array([0.72, 0.14, 0.09, 0.05])
