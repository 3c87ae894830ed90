"""Open a window classifier's file."""

from pathlib import Path

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.recognition.windows import WindowClassifier
from polar_vehicle_detection.recognition.windows.descriptor_svm import WindowSvm
from polar_vehicle_detection.recognition.windows.network import WindowNetwork


def load_window_model(path: Path) -> WindowClassifier:
    """Return the descriptor and SVM in a .npz file, or the network in a .onnx file."""
    if path.suffix == ".onnx":
        return WindowNetwork(path)
    if path.suffix == ".npz":
        return WindowSvm.load(path)
    raise InputError(f"{path} is not a window model: those from `pvd train` end in .npz or .onnx")
