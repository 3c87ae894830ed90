"""The detector's network and its loss."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from polar_vehicle_detection.recognition.contrast import SCALES_PX, normalise_contrast
from polar_vehicle_detection.recognition.detector import STRIDE_PX
from polar_vehicle_detection.training.detector.crops import Example
from polar_vehicle_detection.training.detector.mobilenet import CHANNELS, Convolution, MobileNet

WIDTH = 64


class DetectorNetwork(nn.Module):
    """A backbone, a feature pyramid, and one score and one box for each stride-8 cell."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.backbone = MobileNet(len(SCALES_PX), pretrained)
        self.lateral = nn.ModuleList(Convolution(n, WIDTH, 1) for n in CHANNELS)
        self.merge = nn.ModuleList(Convolution(WIDTH, WIDTH, 3) for _ in range(3))
        self.head = Convolution(WIDTH, WIDTH, 3)
        self.output = nn.Conv2d(WIDTH, 5, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([-4.0, 1.0, 1.0, 1.0, 1.0]))

    def forward(self, planes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return logits (N, H, W), and pixels from each cell to its box's sides (N, H, W, 4)."""
        levels = self.backbone(planes)
        features = self.merge[2](self.lateral[2](levels[2]))
        for level in (1, 0):
            coarser = functional.interpolate(features, scale_factor=2.0)
            features = self.merge[level](self.lateral[level](levels[level]) + coarser)
        output = self.output(self.head(features)).permute(0, 2, 3, 1)
        return output[..., 0], output[..., 1:].clamp(max=5).exp() * STRIDE_PX

    @torch.no_grad()
    def rescale_scores(self, slope: float, intercept: float) -> None:
        """Put the logits through a line."""
        self.output.weight[0] *= slope
        self.output.bias[0] = slope * self.output.bias[0] + intercept


def planes_of(crops: Sequence[Example]) -> torch.Tensor:
    planes = torch.from_numpy(np.stack([normalise_contrast(crop.image) for crop in crops]))
    return planes.contiguous(memory_format=torch.channels_last)


def _cell_targets(crop: Example) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each cell: nearness to a vehicle's centre, its box, its weight, and whether it counts."""
    y, x = (np.indices(np.array(crop.image.shape) // STRIDE_PX, np.float32) + 0.5) * STRIDE_PX
    nearness, weight, counts = np.zeros_like(x), np.zeros_like(x), np.ones_like(x)
    sides = np.ones((*x.shape, 4), np.float32)
    for x1, y1, x2, y2 in crop.ignored:
        counts[(x > x1) & (x < x2) & (y > y1) & (y < y2)] = 0
    for x1, y1, x2, y2 in crop.boxes:
        across = (x - (x1 + x2) / 2) / max(0.17 * (x2 - x1), 4)
        down = (y - (y1 + y2) / 2) / max(0.17 * (y2 - y1), 4)
        bump = np.exp(-(across**2 + down**2) / 2)
        bump /= bump.max()
        own = (bump > nearness) & (bump > 0.1)
        nearness[own], counts[own] = bump[own], 1
        # Each vehicle weighs about the same, whatever its size.
        weight[own] = bump[own] / bump.sum() ** 0.75
        sides[own] = np.stack([x - x1, y - y1, x2 - x, y2 - y], -1)[own].clip(0.5)
    return nearness, sides, weight, counts


def detection_loss(
    logits: torch.Tensor, sides: torch.Tensor, crops: Sequence[Example]
) -> torch.Tensor:
    """Quality focal loss (Li et al., 2020) on the scores, and generalised IoU loss on the boxes."""
    nearness, true_sides, weight, counts = (
        torch.from_numpy(np.stack(target))
        for target in zip(*map(_cell_targets, crops), strict=True)
    )

    def area(box: torch.Tensor) -> torch.Tensor:
        return (box[..., 0] + box[..., 2]) * (box[..., 1] + box[..., 3])

    shared = area(torch.minimum(sides, true_sides))
    union = area(sides) + area(true_sides) - shared
    hull = area(torch.maximum(sides, true_sides))
    iou = shared / union
    box_loss = ((2 - iou - union / hull) * weight).sum()

    wanted = (1.5 * nearness).clamp(max=1) * iou.detach().sqrt()
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    cell_weight = torch.where(nearness > 0, 4 * weight / nearness.clamp(min=0.1), 0.6 * counts)
    score_loss = (entropy * (logits.sigmoid() - wanted) ** 2 * cell_weight).sum()
    return (score_loss + 2 * box_loss) / (3 * len(crops))
