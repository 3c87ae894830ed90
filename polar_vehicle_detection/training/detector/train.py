"""Train the vehicle detector."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from polar_vehicle_detection.training.detector.crops import Example, random_crop
from polar_vehicle_detection.training.detector.network import (
    DetectorNetwork,
    detection_loss,
    planes_of,
)
from polar_vehicle_detection.training.detector.start import start_from
from polar_vehicle_detection.training.fit import fit

# (crops, width, height). The larger crops keep the frame's edge out of the network's view.
BATCHES = ((16, 256, 192), (16, 256, 192), (8, 384, 288))
STARTING_BATCH = (96, 256, 192)
FRESH_RATE, FINE_TUNING_RATE = 1e-3, 3e-4


def train_detector(
    sets: Sequence[Sequence[Example]],
    weights: Sequence[float],
    steps: int,
    checkpoint: Path,
    seed: int = 0,
    start: Path | None = None,
) -> torch.nn.Module:
    """Train on crops drawn from `sets` in proportion to `weights`, from `start` or ImageNet."""
    torch.manual_seed(seed)
    network = DetectorNetwork(pretrained=start is None and not checkpoint.exists())
    network.to(memory_format=torch.channels_last)
    shares = np.array(weights) / sum(weights)
    decoys = [decoy for examples in sets for example in examples for decoy in example.decoys]

    def draw(rng: np.random.Generator, count: int, width: int, height: int) -> list[Example]:
        chosen = rng.choice(len(sets), count, p=shares)
        return [random_crop(sets[index], decoys, (width, height), rng) for index in chosen]

    def batch_loss(rng: np.random.Generator) -> torch.Tensor:
        crops = draw(rng, *BATCHES[rng.integers(len(BATCHES))])
        logits, sides = network(planes_of(crops))
        return detection_loss(logits, sides, crops)

    if start and not checkpoint.exists():
        start_from(network, start, draw(np.random.default_rng(seed), *STARTING_BATCH))
    rate = FINE_TUNING_RATE if start else FRESH_RATE
    return fit(network, batch_loss, steps, rate, checkpoint, seed)
