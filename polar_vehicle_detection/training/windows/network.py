"""The window networks' layers and loss."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from polar_vehicle_detection.recognition.contrast import SCALES_PX
from polar_vehicle_detection.recognition.windows.network import OUTPUTS, SIDES, TYPES, VEHICLE
from polar_vehicle_detection.training.detector.mobilenet import CHANNELS, MobileNet
from polar_vehicle_detection.training.windows.batches import NO_TYPE, Sample

HIDDEN = 128
POLAR_WIDTHS = (len(SCALES_PX) + 2, 16, 32, 48, 48, 64, 64, 96)
TYPE_SMOOTHING = 0.05


class WindowLayers(nn.Module):
    """A pretrained backbone for grey windows, or a few fresh layers for polarimetric ones."""

    def __init__(self, polarimetric: bool, pretrained: bool) -> None:
        super().__init__()
        if polarimetric:
            layers: list[nn.Module] = []
            for depth, (inputs, outputs) in enumerate(pairwise(POLAR_WIDTHS)):
                convolution = nn.Conv2d(inputs, outputs, 3, 2 - depth % 2, padding=1, bias=False)
                layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
            features = POLAR_WIDTHS[-1] * 3 * 3
        else:
            net = MobileNet(len(SCALES_PX), pretrained)
            layers = [net.stem, *net.blocks, nn.AdaptiveAvgPool2d(1)]
            features = CHANNELS[-1]
        self.features = nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.1))
        self.hidden, self.aspect = nn.Linear(features, HIDDEN), nn.Linear(1, HIDDEN)
        self.output = nn.Linear(HIDDEN, OUTPUTS)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        pictures = planes[:, :-1].contiguous(memory_format=torch.channels_last)
        hidden = self.hidden(self.features(pictures)) + self.aspect(planes[:, -1, 0, :1])
        return self.output(hidden.relu())


def window_loss(output: torch.Tensor, samples: Sequence[Sample]) -> torch.Tensor:
    """Cross-entropy of vehicle and of type, and L1 on the sides, each where it is labelled."""
    _, *targets = zip(*samples, strict=True)
    vehicle, types, sides = (torch.from_numpy(np.array(target)) for target in targets)
    known, boxed = vehicle.isfinite(), sides.isfinite()
    loss = functional.binary_cross_entropy_with_logits(
        output[known, VEHICLE], vehicle[known].float(), reduction="sum"
    )
    loss += functional.cross_entropy(
        output[:, TYPES],
        types,
        ignore_index=NO_TYPE,
        label_smoothing=TYPE_SMOOTHING,
        reduction="sum",
    )
    loss += (output[:, SIDES][boxed] - sides[boxed]).abs().sum()
    return loss / len(samples)


def stacked(samples: Sequence[Sample]) -> torch.Tensor:
    return torch.from_numpy(np.stack([sample.planes for sample in samples]))
