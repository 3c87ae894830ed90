"""What the tables of window classifiers share."""

from pathlib import Path

import numpy as np

from polar_vehicle_detection.recognition.descriptors.base import descriptor_class
from polar_vehicle_detection.recognition.windows.models import load_window_model
from polar_vehicle_detection.training.svm.card import write_card
from polar_vehicle_detection.training.svm.model import SvmTraining, class_indices, train_window_svm


def trained(path: Path, batches, method, settings, **training) -> Path:
    """Train a model, unless an earlier run left it at `path`."""
    if not path.exists():
        descriptor = descriptor_class(method)(**settings)
        result = train_window_svm(method, descriptor, [lambda: batches], SvmTraining(**training))
        write_card(path, result, [], "")
        result.model.save(path)
    return path


def answers(path: Path, batches, task="vehicle"):
    """Return the true classes, and the probabilities, of the windows in the model's classes."""
    model, truths, probabilities = load_window_model(path), [], []
    if task == "type" and path.suffix == ".onnx":
        model = model.for_types()
    for batch in batches:
        truth = class_indices(batch.labels, model.classes)
        truths.append(truth[truth >= 0])
        probabilities.append(model.probabilities(batch.scene.planes, batch.boxes[truth >= 0]))
    return np.concatenate(truths), np.vstack(probabilities)
