"""Open one of our ONNX model files."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import onnxruntime

from polar_vehicle_detection.errors import InputError

FORMAT_VERSION = 1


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
    if metadata.get("pvd_format") != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has model format {metadata.get('pvd_format')}, "
            f"and this release reads format {FORMAT_VERSION}; upgrade the package"
        )
    return session
