"""Labelled pictures from COCO files, as the detector's examples."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.images import read_image
from polar_vehicle_detection.io.labels import read_coco
from polar_vehicle_detection.io.type_names import vehicle_type
from polar_vehicle_detection.pipeline.cameras import CameraSettings
from polar_vehicle_detection.pipeline.intake import FrameCheck
from polar_vehicle_detection.stamped import Frame
from polar_vehicle_detection.training.crops import Example

# Classes whose boxes count neither as vehicles nor as background.
UNDECIDED_NAMES = ("other", "ignore", "dontcare")


def read_examples(labels: Path) -> list[Example]:
    examples = []
    images = sorted(read_coco(labels), key=lambda image: image.path)
    for image in tqdm(images, desc=labels.name, unit="picture", disable=None):
        check = FrameCheck(CameraSettings(kind="thermal"))
        frame = check.admit(Frame(0, read_image(image.path)))
        if frame is None or image.size not in (None, frame.size):
            raise InputError(f"{image.path} is not of the size that {labels} gives")
        is_vehicle = np.array([vehicle_type(name) is not None for name in image.names], bool)
        is_undecided = np.array([name in UNDECIDED_NAMES for name in image.names], bool)
        ignored = np.vstack([image.boxes[is_undecided], image.crowds])
        examples.append(Example(frame.pixels, image.boxes[is_vehicle], ignored))
    if not any(len(example.boxes) for example in examples):
        raise InputError(f"{labels} has no vehicle: name the class vehicle, car, suv, lgv or hgv")
    return examples
