"""For `pip install`. colcon builds the package with CMakeLists.txt."""

from setuptools import find_packages, setup

PACKAGE = "polar_vehicle_detection"

setup(
    name=PACKAGE,
    version="0.1.0",
    description="Vehicle detection and 3D tracking with polarimetric, thermal and visible cameras",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[f"{PACKAGE}*"]),
    entry_points={"console_scripts": [f"pvd = {PACKAGE}.cli.main:main"]},
)
