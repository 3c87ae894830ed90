import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.onnx_model import open_onnx_model
from polar_vehicle_detection.recognition.contrast import normalise_contrast
from polar_vehicle_detection.recognition.detector import Detector
from polar_vehicle_detection.resources import MODELS


@pytest.fixture(scope="module")
def detector():
    return Detector()


@given(st.floats(1e-3, 1e3), st.floats(-100, 100))
def test_contrast_is_free_of_gain_and_offset(gain, offset):
    grey = np.random.default_rng(0).random((32, 64))
    changed = normalise_contrast(gain * (grey + offset))
    assert changed == pytest.approx(normalise_contrast(grey), abs=1e-3)


def test_black_hot_and_other_bit_depths_give_the_same_vehicles(detector, thermal_frames):
    grey = cv2.normalize(thermal_frames[0][0].pixels, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    boxes, scores = detector.detect(grey, 0.4)
    assert len(boxes) >= 2
    for other in (255 - grey, grey.astype(np.uint16) * 64 + 3000, grey / np.float32(255)):
        other_boxes, other_scores = detector.detect(other, 0.4)
        assert other_boxes == pytest.approx(boxes, abs=0.05)
        assert other_scores == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize("scale", [0.5, 2.3])
def test_boxes_are_in_the_frames_own_pixels(detector, thermal_frames, scale):
    frame, truth = thermal_frames[0]
    boxes, _ = detector.detect(cv2.resize(frame.pixels, None, fx=scale, fy=scale), 0.4)
    assert iou(boxes[:2] / scale, truth.boxes).max(axis=1).min() > 0.6


@pytest.mark.parametrize("shape", [(2, 2), (3, 700), (256, 320)])
def test_noise_holds_no_vehicle(detector, shape):
    assert len(detector.detect(np.random.default_rng(0).random(shape), 0.4)[0]) == 0


def test_a_corrupt_or_mismatched_model_is_named(tmp_path):
    (tmp_path / "cut.onnx").write_bytes((MODELS / "detector.onnx").read_bytes()[:9999])
    with pytest.raises(InputError, match=r"cut\.onnx is not a readable"):
        Detector(tmp_path / "cut.onnx")
    with pytest.raises(InputError, match="not a lorry model"):
        open_onnx_model(MODELS / "detector.onnx", "lorry")
    with pytest.raises(InputError, match="no AbacusExecutionProvider"):
        Detector(providers=["AbacusExecutionProvider"])
