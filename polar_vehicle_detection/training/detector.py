"""Train the vehicle detector."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from polar_vehicle_detection.recognition.contrast import normalise_contrast
from polar_vehicle_detection.training.crops import Example, random_crop
from polar_vehicle_detection.training.fit import fit
from polar_vehicle_detection.training.network import DetectorNetwork, detection_loss

# (crops, width, height). The larger crops keep the frame's edge out of the network's view.
BATCHES = ((16, 256, 192), (16, 256, 192), (8, 384, 288))
LEARNING_RATE = 1e-3


def train_detector(
    sets: Sequence[Sequence[Example]],
    weights: Sequence[float],
    steps: int,
    checkpoint: Path,
    seed: int = 0,
    pretrained: bool = True,
) -> torch.nn.Module:
    """Train on crops drawn from `sets` in proportion to `weights`."""
    torch.manual_seed(seed)
    network = DetectorNetwork(pretrained and not checkpoint.exists())
    network.to(memory_format=torch.channels_last)
    shares = np.array(weights) / sum(weights)

    def batch_loss(rng: np.random.Generator) -> torch.Tensor:
        count, width, height = BATCHES[rng.integers(len(BATCHES))]
        chosen = rng.choice(len(sets), count, p=shares)
        crops = [random_crop(sets[index], (width, height), rng) for index in chosen]
        planes = torch.from_numpy(np.stack([normalise_contrast(crop.image) for crop in crops]))
        logits, sides = network(planes.contiguous(memory_format=torch.channels_last))
        return detection_loss(logits, sides, crops)

    return fit(network, batch_loss, steps, LEARNING_RATE, checkpoint, seed)
