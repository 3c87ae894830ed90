"""Open one of our ONNX model files."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from polar_vehicle_detection.errors import InputError

# The format of a new model, unless it names its own, and the formats that this release reads.
FORMAT_VERSION, READABLE_FORMATS = 1, ("1", "2")


def open_onnx_model(
    path: Path, kind: str, providers: Sequence[str] = ("CPUExecutionProvider",), threads: int = 0
) -> onnxruntime.InferenceSession:
    """Return a session for the model at `path`, having checked that it is of `kind`.

    By default it has as many threads as OpenCV.
    """
    available = onnxruntime.get_available_providers()
    if missing := [name for name in providers if name not in available]:
        raise InputError(f"ONNX Runtime has no {missing[0]} here, only {', '.join(available)}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or cv2.getNumThreads()
    # Idle threads that spin would take the cores from the other stages.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, list(providers))
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise InputError(f"{path} is not a readable ONNX model: {error}") from error
    metadata = session.get_modelmeta().custom_metadata_map
    if metadata.get("pvd_kind") != kind:
        raise InputError(f"{path} is not a {kind} model made by `pvd train`")
    if metadata.get("pvd_format") not in READABLE_FORMATS:
        raise InputError(
            f"{path} has model format {metadata.get('pvd_format')}, "
            f"and this release reads up to format {READABLE_FORMATS[-1]}; upgrade the package"
        )
    return session


def pretrained_weights(name: str) -> dict[str, np.ndarray]:
    """Return a public model's weights from the Hugging Face hub, or from its cache."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    try:
        return load_file(hf_hub_download(name, "model.safetensors"))
    except OSError as error:
        raise InputError(f"the weights of {name} could not be downloaded: {error}") from error
