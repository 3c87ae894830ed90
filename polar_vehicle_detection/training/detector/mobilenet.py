"""MobileNetV4-Conv-Small (Qin et al., 2024), with the layer names of its ImageNet weights."""

import re

import torch
from torch import nn

from polar_vehicle_detection.onnx_model import pretrained_weights
from polar_vehicle_detection.training.detector.depthwise import Depthwise

WEIGHTS = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
CHANNELS = (64, 96, 960)  # at strides 8, 16 and 32
# Inverted bottlenecks: first depthwise kernel, middle depthwise kernel, expanded channels.
STRIDE_16_BLOCKS = ((5, 5, 192), *[(0, 3, 192)] * 4, (3, 0, 384))
STRIDE_32_BLOCKS = ((3, 3, 576), (5, 5, 512), (0, 5, 512), (0, 5, 384), (0, 3, 512), (0, 3, 512))


class Convolution(nn.Sequential):
    """A convolution, batch normalisation and, unless `linear`, a ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        stride: int = 1,
        depthwise: bool = False,
        linear: bool = False,
    ) -> None:
        super().__init__()
        self.conv = (
            Depthwise(inputs, kernel, stride)
            if depthwise
            else nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        )
        self.bn = nn.BatchNorm2d(outputs)
        if not linear:
            self.relu = nn.ReLU(inplace=True)


class _Bottleneck(nn.Sequential):
    def __init__(
        self, inputs: int, outputs: int, first_kernel: int, middle_kernel: int, expanded: int
    ) -> None:
        super().__init__()
        self.is_residual = inputs == outputs
        if first_kernel:
            self.dw_start = Convolution(inputs, inputs, first_kernel, depthwise=True, linear=True)
        self.pw_exp = Convolution(inputs, expanded, 1)
        if middle_kernel:
            stride = 1 if self.is_residual else 2
            self.dw_mid = Convolution(expanded, expanded, middle_kernel, stride, depthwise=True)
        self.pw_proj = Convolution(expanded, outputs, 1, linear=True)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        result = super().forward(features)
        return result + features if self.is_residual else result


def _bottlenecks(inputs: int, outputs: int, blocks: tuple[tuple[int, int, int], ...]) -> nn.Module:
    return nn.Sequential(
        *(_Bottleneck(outputs if k else inputs, outputs, *block) for k, block in enumerate(blocks))
    )


class MobileNet(nn.Module):
    """Gives features at strides 8, 16 and 32."""

    def __init__(self, planes: int, pretrained: bool) -> None:
        super().__init__()
        self.stem = Convolution(planes, 32, 3, 2)
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(Convolution(32, 32, 3, 2), Convolution(32, 32, 1)),
                nn.Sequential(Convolution(32, 96, 3, 2), Convolution(96, 64, 1)),
                _bottlenecks(64, 96, STRIDE_16_BLOCKS),
                _bottlenecks(96, 128, STRIDE_32_BLOCKS),
                nn.Sequential(Convolution(128, 960, 1)),
            ]
        )
        if pretrained:
            renamed = {}
            for name, weights in pretrained_weights(WEIGHTS).items():
                name = re.sub("^bn1", "stem.bn", name.replace("conv_stem", "stem.conv"))
                renamed[name.replace("bn1", "bn")] = torch.tensor(weights)
            # Each plane starts as a share of a grey picture.
            grey = renamed["stem.conv.weight"].sum(1, keepdim=True) / planes
            renamed["stem.conv.weight"] = grey.repeat(1, planes, 1, 1)
            self.load_state_dict({name: renamed[name] for name in self.state_dict()})

    def forward(self, planes: torch.Tensor) -> list[torch.Tensor]:
        fine = self.blocks[1](self.blocks[0](self.stem(planes)))
        middle = self.blocks[2](fine)
        return [fine, middle, self.blocks[4](self.blocks[3](middle))]
