"""Save a trained network as one of our ONNX model files."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path

import onnx
import torch

from polar_vehicle_detection.atomic import whole_file
from polar_vehicle_detection.onnx_model import FORMAT_VERSION


def export_onnx(
    network: torch.nn.Module,
    example: torch.Tensor,
    outputs: list[str],
    metadata: Mapping[str, str],
    path: Path,
) -> None:
    save_model(onnx_model(network, example, outputs), metadata, path)


def onnx_model(
    network: torch.nn.Module, example: torch.Tensor, outputs: list[str], fold_constants: bool = True
) -> onnx.ModelProto:
    """Trace `network`, whose input `planes` may have any batch and picture size."""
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
            do_constant_folding=fold_constants,
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def save_model(model: onnx.ModelProto, metadata: Mapping[str, str], path: Path) -> None:
    onnx.helper.set_model_props(model, {"pvd_format": str(FORMAT_VERSION), **metadata})
    with whole_file(path) as draft:
        draft.write_bytes(model.SerializeToString())
