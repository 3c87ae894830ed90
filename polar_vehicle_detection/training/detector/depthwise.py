"""A depthwise convolution that trains quickly on a processor.

PyTorch's gradient of a 5x5 or strided depthwise kernel took two fifths of a training step.
"""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from polar_vehicle_detection.compiled.jit import kernel


class Depthwise(nn.Conv2d):
    def __init__(self, channels: int, size: int, stride: int) -> None:
        super().__init__(channels, channels, size, stride, size // 2, groups=channels, bias=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return super().forward(features)
        return _Convolve.apply(features, self.weight.to(features.dtype), self.stride[0])


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: torch.Tensor, weight: torch.Tensor, stride: int) -> Any:
        ctx.save_for_backward(features, weight)
        ctx.stride = stride
        return functional.conv2d(
            features, weight, None, stride, weight.shape[2] // 2, 1, len(weight)
        )

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        features, weight = ctx.saved_tensors
        channels, _, size, _ = weight.shape
        spread = torch.zeros_like(features)
        spread[:, :, :: ctx.stride, :: ctx.stride] = gradient
        of_features = functional.conv2d(spread, weight.flip(2, 3), None, 1, size // 2, 1, channels)
        arrays = (each.permute(0, 2, 3, 1).float().contiguous() for each in (features, gradient))
        of_weight = _weight_gradient(*(each.numpy() for each in arrays), size, ctx.stride)
        return of_features, torch.from_numpy(of_weight).permute(2, 0, 1)[:, None], None


@kernel
def _weight_gradient(
    features: np.ndarray, gradient: np.ndarray, size: int, stride: int
) -> np.ndarray:
    """Correlate (N, H, W, C) features with the output's gradient, to (size, size, C)."""
    total = np.zeros((size, size, features.shape[3]), np.float32)
    for picture, row, column in np.ndindex(gradient.shape[:3]):
        for down, across in np.ndindex(size, size):
            y, x = row * stride + down - size // 2, column * stride + across - size // 2
            if 0 <= y < features.shape[1] and 0 <= x < features.shape[2]:
                for channel in range(features.shape[3]):
                    total[down, across, channel] += (
                        features[picture, y, x, channel] * gradient[picture, row, column, channel]
                    )
    return total
