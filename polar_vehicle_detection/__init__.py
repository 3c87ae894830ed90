"""Find, classify and track vehicles in 3D with polarimetric, thermal and visible cameras."""

import pkgutil

# colcon installs the generated `msg` package in a second folder of this name.
__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "0.1.0"
