import cv2
import numpy as np
import pytest

from polar_vehicle_detection.hypotheses.regions import (
    hypothesis_from_confidence,
    to_confidence,
    without,
)


def test_regions_are_in_the_frames_pixels_and_best_first():
    confidence = np.zeros((20, 40), np.uint8)
    confidence[2:10, 3:12], confidence[12:16, 20:30], confidence[0:5, 30:40] = 153, 255, 127
    found = hypothesis_from_confidence(7, "mine", (160, 40), confidence)
    assert found.regions.tolist() == [[80, 24, 120, 32], [12, 4, 48, 20]]
    assert found.region_scores == pytest.approx([1, 0.6])


def test_an_empty_map_is_alive_with_no_regions():
    found = hypothesis_from_confidence(0, "mine", (64, 64), np.zeros((8, 8), np.uint8))
    assert found.alive
    assert found.regions.shape == (0, 4)


def test_even_odds_are_just_marked():
    assert to_confidence(np.array([-1e9, -1e-3, 0, 1e9])).tolist() == [0, 127, 128, 255]


def test_a_mask_takes_out_its_pixels_and_the_regions_on_them():
    confidence, ignored = np.zeros((20, 40), np.uint8), np.zeros((40, 80), bool)
    confidence[2:10, 3:12] = confidence[12:16, 20:30] = 255
    ignored[18:] = True
    found = without(hypothesis_from_confidence(0, "mine", (80, 40), confidence), ignored)
    assert found.regions.tolist() == [[6, 4, 24, 20]]
    assert found.confidence[2:9, 3:12].all()
    assert not found.confidence[9:].any()


@pytest.mark.parametrize("share", [0.3, 0.45, 0.6])
def test_regions_are_opencvs_connected_components_even_inside_holes(share):
    marks = np.uint8(np.random.default_rng(0).random((12, 16)) < share)
    marks[1:8, 1:8], marks[2:7, 2:7], marks[4, 4] = 1, 0, 1
    x, y, width, height, _ = 4 * cv2.connectedComponentsWithStats(marks)[2][1:].T
    found = hypothesis_from_confidence(0, "mine", (64, 48), 255 * marks).regions
    assert sorted(found.tolist()) == sorted(np.transpose([x, y, x + width, y + height]).tolist())
