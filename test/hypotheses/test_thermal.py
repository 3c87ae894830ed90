import json

import cv2
import numpy as np
import pytest

from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.geometry.camera import Camera, Intrinsics, Mount
from polar_vehicle_detection.hypotheses.thermal import ThermalCue, ThermalSettings
from polar_vehicle_detection.stamped import Frame

BOX = np.array([[280.0, 250, 400, 320]])
LENS = Intrinsics((640, 512), 800, 800, 319.5, 255.5)


def judge(pixels, camera=None, **settings):
    return ThermalCue(ThermalSettings(**settings)).process(Frame(5, pixels), camera or Camera())


def warm_block(contrast=60.0):
    picture = np.random.default_rng(0).normal(100, 2, (512, 640))
    picture[250:320, 280:400] += contrast
    return picture.astype(np.uint8)


def test_a_warm_block_is_marked_whole():
    found = judge(warm_block())
    assert (found.cue, found.stamp_ns, found.image_size) == ("thermal", 5, (640, 512))
    assert found.mask()[250:320, 280:400].mean() > 0.8
    assert found.mask().sum() < 1.6 * 120 * 70
    assert iou(found.regions[:1], BOX) > 0.6


def test_depth_gain_and_offset_change_nothing():
    picture = warm_block()
    expected = judge(picture).confidence.astype(int)
    for other in (picture.astype(np.uint16) * 3 + 60000, picture / np.float32(255)):
        assert np.abs(judge(other).confidence - expected).max() <= 1


def test_black_hot_marks_the_same():
    assert np.mean(judge(255 - warm_block()).mask() != judge(warm_block()).mask()) < 0.005


@pytest.mark.parametrize("method", ["multiscale", "global", "local"])
def test_a_closed_shutter_is_blind(method):
    rng = np.random.default_rng(0)
    y, x = np.ogrid[-1:1:512j, -1:1:640j]
    shutter = 8000 + 30 * (x**2 + y**2) + rng.normal(0, 4, (512, 640)) + rng.normal(0, 6, 640)
    shutter.flat[rng.choice(shutter.size, 30)] = 16383
    for pixels in (shutter.astype(np.uint16), np.full((480, 640), 0.3, np.float32)):
        assert judge(pixels, method=method).blind_reason == "no thermal contrast"


def test_trust_falls_with_contrast():
    assert 0 < judge(warm_block(3)).trust < judge(warm_block()).trust == 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (33, 47), (120, 160), (1080, 1920)])
def test_any_frame_size_is_taken(shape):
    found = judge(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    assert found.mask().shape == shape


def test_the_global_threshold_marks_the_warm_pixels():
    found = judge(warm_block(), method="global")
    assert found.regions.tolist() == BOX.tolist()


def test_a_known_mount_rules_out_a_vehicle_in_the_sky():
    def mounted(pitch_deg):
        return judge(
            warm_block(), Camera(LENS, Mount(xyz_m=(0, 0, 1.6), rpy_deg=(0, pitch_deg, 0)))
        )

    level, looking_up = mounted(0), mounted(-15)
    assert level.region_scores[0] == judge(warm_block()).region_scores[0]
    assert looking_up.region_scores[0] < level.region_scores[0] / 2


@pytest.mark.parametrize("black_hot", [False, True])
def test_real_vehicles_are_marked(data, black_hot):
    labels = json.loads((data / "thermal-msrs" / "train.json").read_text())
    counts = np.zeros(4)
    for image in labels["images"][::20]:
        picture = cv2.imread(str(data / "thermal-msrs" / image["file_name"]), 0)
        truth = np.zeros(picture.shape, np.uint8)
        for label in labels["annotations"]:
            if (label["image_id"], label["category_id"]) == (image["id"], 1):
                cv2.rectangle(truth, np.int32(label["bbox"]), 2, cv2.FILLED)
        marks = judge(255 - picture if black_hot else picture).mask()
        counts += np.bincount((truth + marks).ravel(), minlength=4)
    assert counts[3] / counts[2:].sum() > 0.4
    assert counts[1] / counts[:2].sum() < 0.02
