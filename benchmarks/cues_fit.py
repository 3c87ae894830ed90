"""Fit the weights of the thermal and polarimetric cues. Needs the training extras.

Usage: python benchmarks/cues_fit.py DATA WORK [shapes] [thermal] [polar]

`shapes` learns vehicles from real pictures, and the other two start from it. WORK keeps rendered
frames and checkpoints, so a stopped run resumes.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from cues_data import real_stills
from cues_network import CueNetwork, cue_loss, cut

from polar_vehicle_detection.hypotheses.cue_network import MODELS, to_working_size
from polar_vehicle_detection.hypotheses.regions import cell_size
from polar_vehicle_detection.hypotheses.thermal import thermal_planes
from polar_vehicle_detection.training.augment import vary_camera
from polar_vehicle_detection.training.crops import Example
from polar_vehicle_detection.training.fit import fit

CROP_SIZE = (160, 128)


def example(working, boxes, frame):
    """Return a working-size picture, with the boxes of the `frame` that it came from."""
    boxes = boxes / cell_size(working[..., 0] if working.ndim == 3 else working, frame.shape[::-1])
    return Example(working.astype(np.float16), boxes, boxes[:0])


def real_examples(data, name):
    stills = real_stills(data, name, "fit")
    return [example(to_working_size(picture), boxes, picture) for picture, boxes in stills]


def thermal_crop(source, rng):
    crop, _ = cut(source, CROP_SIZE, rng)
    if rng.random() < 0.4:
        return thermal_planes(vary_camera(crop.image, rng)), crop
    return thermal_planes(crop.image if rng.random() < 0.5 else -crop.image), crop


def train(name, work, make_crop, batch, steps, learning_rate, start=None):
    """Fit on batches with one crop from each list of examples in `batch`."""
    torch.manual_seed(0)
    network = CueNetwork().to(memory_format=torch.channels_last)
    if start:
        network.load_state_dict(torch.load(work / f"{start}.weights", weights_only=True))

    def batch_loss(rng):
        made = [make_crop(examples[rng.integers(len(examples))], rng) for examples in batch]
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
    msrs, camel, streets = (
        real_examples(data, name) for name in ("thermal-msrs", "thermal-camel", "visible-streets")
    )
    train("shapes", work, thermal_crop, [msrs] * 10 + [camel] * 2 + [streets] * 4, 2500, 6e-3)


if __name__ == "__main__":
    stages = {"shapes": fit_shapes}
    work_folder = Path(sys.argv[2])
    work_folder.mkdir(parents=True, exist_ok=True)
    for stage in sys.argv[3:] or stages:
        stages[stage](Path(sys.argv[1]), work_folder)
