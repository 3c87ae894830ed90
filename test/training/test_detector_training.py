import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polar_vehicle_detection.onnx_model import open_onnx_model
from polar_vehicle_detection.recognition.detector import Detector
from polar_vehicle_detection.recognition.windows import Planes
from polar_vehicle_detection.resources import MODELS
from polar_vehicle_detection.training.detector import crops
from polar_vehicle_detection.training.detector.examples import split_examples
from polar_vehicle_detection.training.scenes import Scene


def bright_box():
    image = np.zeros((240, 320), np.uint8)
    image[100:140, 60:140] = 200
    return crops.Example(image, np.array([[60.0, 100, 140, 140]]), np.empty((0, 4)))


@given(st.integers(0, 10_000))
def test_boxes_follow_their_pixels_through_a_crop(seed):
    crop = crops._cut(bright_box(), (256, 192), np.random.default_rng(seed))
    for box in crop.boxes:
        rows, columns = np.nonzero(crop.image > 100)
        seen = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        assert box == pytest.approx(seen, abs=1.1)
    assert len(crop.boxes) + len(crop.ignored) == 1 or crop.image.max() < 100


def test_a_network_started_from_a_model_file_finds_the_same_boxes(thermal_frames):
    pytest.importorskip("torch", reason="training needs the `train` extra")
    from polar_vehicle_detection.training.detector.network import DetectorNetwork, planes_of
    from polar_vehicle_detection.training.detector.start import start_from

    frame, truth = thermal_frames[0]
    boxes = np.array([vehicle.box for vehicle in truth.vehicles], float)
    examples = [crops.Example(frame.pixels, boxes, np.empty((0, 4)))]
    network, model = DetectorNetwork(pretrained=False), MODELS / "detector.onnx"
    start_from(network, model, examples)
    planes = planes_of(examples)
    logits, sides = (output.detach().numpy() for output in network(planes))
    expected = open_onnx_model(model, "detector").run(None, {"planes": planes.numpy()})
    assert sides == pytest.approx(expected[1], rel=1e-2)
    assert np.corrcoef(logits.ravel(), expected[0].ravel())[0, 1] > 0.9999


def test_training_writes_a_model_that_opens_and_a_card(run_pvd, tmp_path):
    pytest.importorskip("torch", reason="training needs the `train` extra")
    cv2.imwrite(str(tmp_path / "a.png"), bright_box().image)
    labels = {
        "images": [{"id": n, "file_name": "a.png"} for n in range(10)],
        "categories": [{"id": 1, "name": "Car"}],
        "annotations": [
            {"image_id": n, "category_id": 1, "bbox": [60, 100, 80, 40]} for n in range(10)
        ],
    }
    (tmp_path / "set.json").write_text(json.dumps(labels))
    out = tmp_path / "mine.onnx"
    assert run_pvd("train", "detector", tmp_path / "set.json", "--steps", 2, "--out", out)[0] == 0
    assert Detector(out).detect(bright_box().image, 0.001)[0].shape[1] == 4
    assert "| 9 | 100% |" in out.with_suffix(".md").read_text()


@pytest.mark.parametrize("recordings", [1, 3, 20])
def test_held_out_pictures_are_whole_recordings_or_blocks(recordings):
    scenes = [
        Scene(
            Planes(np.array([[n]])),
            bright_box().boxes,
            np.array(["car"]),
            str(n * recordings // 400),
            "",
        )
        for n in range(400)
    ]
    training, held = ([e.image.item() for e in part] for part in split_examples("set", scenes))
    assert sorted(training + held) == list(range(400))
    assert len(held) == 40
    run = 20 if recordings == 20 else 10
    assert not {n // run for n in training} & {n // run for n in held}
