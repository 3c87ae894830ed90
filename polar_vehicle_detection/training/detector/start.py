"""Make a trainable network from a detector's model file, to fine-tune it."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from scipy.optimize import minimize
from torch import nn

from polar_vehicle_detection.onnx_model import open_onnx_model
from polar_vehicle_detection.training.detector.crops import Example
from polar_vehicle_detection.training.detector.network import (
    DetectorNetwork,
    detection_loss,
    planes_of,
)


@torch.no_grad()
def start_from(network: DetectorNetwork, model: Path, crops: Sequence[Example]) -> None:
    """Give `network` the model's weights, and batch statistics measured on `crops`.

    The file has each batch normalisation folded into its convolution. They are parted again so
    that the two together give the same output as before.
    """
    open_onnx_model(model, "detector")
    graph = onnx.load(model).graph
    arrays = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    # Both the file and the hooks take the convolutions in the order in which they run.
    folded = (
        [torch.tensor(arrays[name]) for name in node.input[1:]]
        for node in graph.node
        if node.op_type == "Conv"
    )
    scale = bias = torch.empty(0)

    def load(layer: nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        nonlocal scale, bias
        if isinstance(layer, nn.Conv2d):
            weight, bias = next(folded)
            if layer is network.output:
                layer.bias.copy_(bias)
            else:
                scale = weight.flatten(1).norm(dim=1).clamp(min=1e-6)
                weight /= scale[:, None, None, None]
            layer.weight.copy_(weight)
        elif isinstance(layer, nn.BatchNorm2d):
            variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
            layer.running_mean.copy_(mean)
            layer.running_var.copy_(variance)
            layer.weight.copy_(scale * (variance + layer.eps).sqrt())
            layer.bias.copy_(scale * mean + bias)

    hooks = [layer.register_forward_pre_hook(load) for layer in network.modules()]
    logits, sides = network.eval()(planes_of(crops))
    for hook in hooks:
        hook.remove()

    # The file's scores were calibrated after training, and the loss wants them as they were.
    def loss(line: Sequence[float]) -> float:
        return float(detection_loss(line[0] * logits + line[1], sides, crops))

    start = [[1.0, 0.0], [0.3, 0.0], [0.3, -1.0]]
    options = {"initial_simplex": start, "xatol": 0.01}
    network.rescale_scores(*minimize(loss, start[0], method="Nelder-Mead", options=options).x)
