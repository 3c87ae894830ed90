"""Save a trained network as one of our ONNX model files."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path

import onnx
import torch

from polar_vehicle_detection.onnx_model import FORMAT_VERSION


def export_onnx(
    network: torch.nn.Module,
    example: torch.Tensor,
    outputs: list[str],
    metadata: Mapping[str, str],
    path: Path,
) -> None:
    """Write `network`, whose input `planes` may have any batch and picture size."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor stores source paths in the file.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            (example,),
            buffer,
            input_names=["planes"],
            output_names=outputs,
            dynamic_axes={"planes": {0: "batch", 2: "height", 3: "width"}},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, {"pvd_format": str(FORMAT_VERSION), **metadata})
    onnx.save(model, path)
