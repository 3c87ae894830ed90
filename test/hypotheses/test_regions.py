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
