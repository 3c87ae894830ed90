"""Imports point one way."""

import re

import pytest

from polar_vehicle_detection.resources import MODELS

# A folder may import those of its own layer, and of the layers before it.
LAYERS = (
    "compiled",
    "geometry polarimetry",
    "hypotheses tracking",
    "recognition",
    "io",
    "display evaluation",
    "pipeline diagnosis",
    "runs",
    "simulation",
    "nodes training",
    "cli",
)
LAYER_OF = {folder: number for number, layer in enumerate(LAYERS) for folder in layer.split()}
FOLDERS = sorted(path.parent.name for path in MODELS.parent.glob("*/__init__.py"))


def imported(folder, pattern):
    sources = (path.read_text() for path in (MODELS.parent / folder).rglob("*.py"))
    return set(re.findall(rf"^ *(?:from|import) {pattern}", "".join(sources), re.M))


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_no_later_layer(folder):
    others = imported(folder, r"polar_vehicle_detection(?:\.| import )(\w+)")
    assert not {other for other in others if LAYER_OF.get(other, 0) > LAYER_OF[folder]}


def test_only_the_nodes_import_ros():
    ros = r"(rclpy|cv_bridge|launch|launch_ros|\w+_msgs|rcl_interfaces)\b"
    assert [folder for folder in FOLDERS if imported(folder, ros)] == ["nodes"]
