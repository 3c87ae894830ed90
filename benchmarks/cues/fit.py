"""Fit the weights of the thermal and polarimetric cues. Needs the training extras.

Usage: python -m benchmarks.cues.fit DATA WORK [shapes] [thermal] [polar]

`shapes` learns vehicles from real pictures, and the other two start from it. WORK keeps rendered
frames and checkpoints, so a stopped run resumes.
"""

import sys
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.cues.data import real_stills, training_stills
from benchmarks.cues.network import CueNetwork, cue_loss, cut
from polar_vehicle_detection.hypotheses.cue_network import MODELS, compress, to_working_size
from polar_vehicle_detection.hypotheses.polar import significance
from polar_vehicle_detection.hypotheses.regions import cell_size
from polar_vehicle_detection.hypotheses.thermal import thermal_planes
from polar_vehicle_detection.polarimetry.stage import StokesSettings, StokesStage
from polar_vehicle_detection.stamped import Frame
from polar_vehicle_detection.training.augment import log_uniform, vary_camera
from polar_vehicle_detection.training.detector.crops import Example
from polar_vehicle_detection.training.fit import fit

# Small crops learn shapes sooner; large ones learn a whole lorry and what surrounds it.
SMALL_CROP, LARGE_CROP = (160, 128), (224, 192)
REAL_SETS = ("thermal-msrs", "thermal-camel", "visible-streets")
SCENES = 200
STEPS = 3200


def example(working, boxes, frame):
    """Return a working-size picture, with the boxes of the `frame` that it came from."""
    boxes = boxes / cell_size(working[..., 0] if working.ndim == 3 else working, frame.shape[::-1])
    return Example(working.astype(np.float32), boxes, boxes[:0])


def real_examples(data, name):
    stills = real_stills(data, name, "fit")
    return [example(to_working_size(picture), boxes, picture) for picture, boxes in stills]


def stokes_of(mosaic, layout=(0, 135, 45, 90), method="adaptive"):
    return StokesStage(StokesSettings(method=method), layout, warm_up=False).process(
        Frame(0, mosaic)
    )


def polar_example(stokes, boxes):
    return example(np.dstack(significance(stokes)), boxes, stokes.q)


def plain_examples(channels, count=200):
    """Blocks of a vehicle's shape on plain noise, or noise alone: what no street scene teaches."""
    rng = np.random.default_rng(0)
    examples = []
    for _ in range(count):
        image = np.zeros((192, 240, channels), np.float32)
        if channels > 1 and rng.random() < 0.7:  # an even road, which is no block
            rows, columns = np.indices(image.shape[:2])
            widening = log_uniform(rng, 1, 300) * (rows - rng.uniform(40, 130))
            image[np.abs(columns - rng.uniform(60, 180)) < widening, 0] = -log_uniform(rng, 4, 80)
        boxes = []
        for _ in range(rng.integers(3)):
            height = log_uniform(rng, 8, 70)
            size = np.array([height * rng.uniform(1, 2.6), height])
            corner = rng.uniform(0, (240, 192) - size)
            x1, y1, x2, y2 = box = np.rint([*corner, *(corner + size)]).astype(int)
            cuts = rng.integers((x1, y1), (x2, y2)) if rng.random() < 0.6 else (x1, y1)
            strength = log_uniform(rng, 5, 100)
            for x, y in ((x1, y1), (x1, cuts[1]), cuts):
                direction = rng.normal(size=channels)
                level = strength * rng.uniform(0.6, 1.4) * direction / np.linalg.norm(direction)
                image[y:y2, x:x2] = level if channels > 1 else abs(level)
            boxes.append(box)
        noise = cv2.GaussianBlur(rng.normal(size=image.shape), (0, 0), log_uniform(rng, 0.3, 3))
        image = image.squeeze() + noise / noise.std() * rng.uniform(0.4, 1.2)
        image -= np.median(image, axis=(0, 1))
        examples.append(example(image, np.reshape(boxes, (-1, 4)), np.empty((192, 240))))
    return examples


def polar_crop(source, size, rng):
    crop, mirrored = cut(source, size, rng)
    q, u = crop.image.transpose(2, 0, 1) * log_uniform(rng, 0.5, 2)
    # Analysers are some degrees off their labels, and the frame's median is not quite zero.
    angle = 2 * np.radians(rng.normal(0, 4))
    cos, sin = np.float32([np.cos(angle), np.sin(angle)])
    planes = np.stack([cos * q - sin * u, (sin * q + cos * u) * (-1 if mirrored else 1)])
    return compress(planes + rng.normal(0, 0.5, (2, 1, 1)).astype(np.float32)), crop


def thermal_crop(source, size, rng):
    crop, _ = cut(source, size, rng)
    if rng.random() < 0.4:
        return thermal_planes(vary_camera(crop.image, rng)), crop
    return thermal_planes(crop.image if rng.random() < 0.5 else -crop.image), crop


def train(name, work, make_crop, size, batch, steps, learning_rate, start=None):
    """Fit on batches with one crop from each list of examples in `batch`."""
    torch.manual_seed(0)
    network = CueNetwork().to(memory_format=torch.channels_last)
    if start:
        network.load_state_dict(torch.load(work / f"{start}.weights", weights_only=True))

    def batch_loss(rng):
        made = [make_crop(examples[rng.integers(len(examples))], size, rng) for examples in batch]
        planes = torch.from_numpy(np.stack([planes for planes, _ in made]))
        with torch.autocast("cpu"):
            output = network(planes.contiguous(memory_format=torch.channels_last))
        return cue_loss(output.float(), [crop for _, crop in made])

    fitted = fit(network, batch_loss, steps, learning_rate, work / f"{name}.checkpoint", seed=steps)
    torch.save(fitted.state_dict(), work / f"{name}.weights")
    return fitted


def export(network, cue):
    torch.onnx.export(
        network,
        (torch.zeros(1, 2, 256, 320),),
        MODELS / f"{cue}_cue.onnx",
        input_names=["planes"],
        dynamic_axes={"planes": {2: "height", 3: "width"}},
        opset_version=17,
        dynamo=False,
    )


def fit_shapes(data, work):
    msrs, camel, streets = (real_examples(data, name) for name in REAL_SETS)
    train(
        "shapes",
        work,
        thermal_crop,
        SMALL_CROP,
        [msrs] * 10 + [camel] * 2 + [streets] * 4,
        2500,
        6e-3,
    )


def fit_thermal(data, work):
    msrs, camel, streets = (real_examples(data, name) for name in REAL_SETS)
    simulated = [
        example(to_working_size(stokes_of(mosaic, scene.layout).i), boxes, mosaic)
        for scene, mosaic, boxes in training_stills(work, SCENES)
    ]
    batch = [simulated] * 4 + [msrs] * 3 + [camel + streets + plain_examples(1) * 2]
    export(
        train("thermal", work, thermal_crop, LARGE_CROP, batch, STEPS, 4e-3, start="shapes"),
        "thermal",
    )


def fit_polar(data, work):
    simulated = [
        polar_example(stokes_of(mosaic, scene.layout, "adaptive" if i % 7 else "thesis"), boxes)
        for i, (scene, mosaic, boxes) in enumerate(training_stills(work, SCENES))
    ]
    # Real thermal frames hold no polarisation, so whatever their edges fake is no vehicle.
    unpolarised = [
        polar_example(stokes_of(picture), boxes[:0])
        for name in REAL_SETS[:2]
        for picture, boxes in islice(real_stills(data, name, "fit"), 0, None, 8)
    ]
    batch = [simulated] * 7 + [unpolarised + plain_examples(2, 600)]
    export(
        train("polar", work, polar_crop, LARGE_CROP, batch, STEPS, 5e-3, start="shapes"), "polar"
    )


if __name__ == "__main__":
    stages = {"shapes": fit_shapes, "thermal": fit_thermal, "polar": fit_polar}
    work_folder = Path(sys.argv[2])
    work_folder.mkdir(parents=True, exist_ok=True)
    for stage in sys.argv[3:] or stages:
        stages[stage](Path(sys.argv[1]), work_folder)
