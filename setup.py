"""For `pip install`. colcon builds the package with CMakeLists.txt."""

from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "polar_vehicle_detection"
RUNTIME = (Path(__file__).parent / "requirements" / "runtime.txt").read_text().splitlines()

setup(
    name=PACKAGE,
    version="0.1.0",
    description="Vehicle detection and 3D tracking with polarimetric, thermal and visible cameras",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[f"{PACKAGE}*"]),
    package_data={
        PACKAGE: ["models/*", "share/*/*", "display/*.j2", "display/*.js", "training/recipes/*.csv"]
    },
    install_requires=[
        "numpy>=1.21",
        "opencv-contrib-python-headless>=4.5",
        *(line.partition("  #")[0] for line in RUNTIME if not line.startswith("#")),
    ],
    extras_require={
        "train": [
            "torch>=2.4",
            "huggingface_hub",
            "safetensors",
            "transformers",
            "onnx",
            "pycocotools",
        ],
        "teacher": ["huggingface_hub", "safetensors"],
        "batch": ["distributed>=2024.8"],
        "evaluate": ["matplotlib", "pycocotools", "tabulate"],
    },
    entry_points={"console_scripts": [f"pvd = {PACKAGE}.cli.main:main"]},
)
