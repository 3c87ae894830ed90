"""The cues' network, its training crops and its loss."""

from itertools import pairwise

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from polar_vehicle_detection.training.augment import log_uniform
from polar_vehicle_detection.training.detector.crops import Example
from polar_vehicle_detection.training.detector.network import STRIDE_PX, detection_loss

CELL_PX = 4
WIDTHS = (16, 32, 48, 48)


def convolution(inputs, outputs, kernel=3, stride=1):
    padding = (kernel - stride + 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class CueNetwork(nn.Module):
    """Four scales down and up. Each cell gives: inside a vehicle, at its centre, and four sides."""

    def __init__(self):
        super().__init__()
        steps = list(pairwise(WIDTHS))
        self.first = convolution(2, WIDTHS[0], 6, CELL_PX)
        self.down = nn.ModuleList(
            nn.Sequential(convolution(fine, coarse, stride=2), convolution(coarse, coarse))
            for fine, coarse in steps
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps)
        self.up = nn.ModuleList(convolution(fine, fine) for fine, _ in steps)
        self.output = nn.Conv2d(WIDTHS[0], 6, 1)
        self.output.bias = nn.Parameter(torch.tensor([-2.5, -4.0, 1.0, 1.0, 1.0, 1.0]))

    def forward(self, planes):
        levels = [self.first(planes)]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            coarser = functional.interpolate(narrow(features), scale_factor=2.0)
            features = up(levels.pop() + coarser)
        return self.output(features)


def cut(example, size, rng):
    """Return a crop of `size` at a random place and scale, and whether it is mirrored."""
    extent = np.array(example.image.shape[1::-1])
    stretch = log_uniform(rng, 0.88, 1.13)
    scale = log_uniform(rng, 0.65, 1.5) * np.array([stretch, 1 / stretch])
    scale = np.maximum(scale, size / extent)
    window = size / scale
    centre = rng.uniform(0, extent)
    if len(example.boxes) and rng.random() < 0.6:
        box = example.boxes[rng.integers(len(example.boxes))]
        centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.45, 0.45, 2) * window
    window = window.astype(int)
    x, y = corner = np.clip(centre - window / 2, 0, extent - window).astype(int)
    pixels = example.image[y : y + window[1], x : x + window[0]].astype(np.float32)
    image = cv2.resize(pixels, size)
    boxes = (example.boxes - np.tile(corner, 2)) * np.tile(size / window, 2)
    mirrored = rng.random() < 0.5
    if mirrored:
        image = cv2.flip(image, 1)
        boxes[:, [0, 2]] = size[0] - boxes[:, [2, 0]]
    boxes = np.clip(boxes, 0, np.tile(size, 2))
    shortest = (boxes[:, 2:] - boxes[:, :2]).min(axis=1)
    return Example(image, boxes[shortest >= 4], boxes[(shortest > 0) & (shortest < 4)]), mirrored


def cue_loss(output, crops):
    """Cross entropy on each cell's share of vehicle pixels, plus the detector's loss on boxes."""
    height, width = crops[0].image.shape[:2]
    masks = np.zeros((len(crops), 1, height, width), np.float32)
    for mask, crop in zip(masks, crops, strict=True):
        for x1, y1, x2, y2 in np.rint(np.vstack([crop.boxes, crop.ignored])).astype(int):
            mask[0, y1:y2, x1:x2] = 1
    shares = functional.avg_pool2d(torch.from_numpy(masks), CELL_PX)[:, 0]
    pixel_loss = functional.binary_cross_entropy_with_logits(output[:, 0], shares)

    zoom = STRIDE_PX // CELL_PX
    canvas = np.empty((height * zoom, width * zoom), bool)
    zoomed = [Example(canvas, crop.boxes * zoom, crop.ignored * zoom) for crop in crops]
    sides = output[:, 2:].permute(0, 2, 3, 1).clamp(max=5).exp() * STRIDE_PX
    return 10 * pixel_loss + 0.5 * detection_loss(output[:, 1], sides, zoomed)
