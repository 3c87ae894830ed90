import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation.pixels import PixelCounts


def test_the_metric_of_the_thesis_table():
    truth = np.repeat([[True], [False]], 10_000, axis=1)
    counts = PixelCounts()
    counts.add_mask(np.arange(10_000) < [[7077], [5043]], truth)
    rates = counts.rates()
    assert (rates["true_positive_rate"], rates["false_positive_rate"]) == (0.7077, 0.5043)
    assert rates["metric"] == pytest.approx(0.5829, abs=5e-5)


def test_the_curve_equals_that_of_the_pixels_themselves():
    random = np.random.default_rng(0)
    truth, ignored = random.random((2, 3, 20, 30)) < 0.2
    confidence = (random.integers(0, 200, truth.shape) + 50 * truth).astype(np.uint8)
    counts = PixelCounts()
    for frame in zip(confidence, truth, ignored, strict=True):
        counts.add_mask(*frame)
    assert counts.roc().area == pytest.approx(roc_auc_score(truth[~ignored], confidence[~ignored]))


def test_boxes_and_numbered_masks_agree_and_a_large_vehicle_does_not_hide_a_small_one():
    truth, marked = np.zeros((100, 100), np.uint16), np.zeros((100, 100), bool)
    truth[:90, :50], truth[10:20, 50:70], marked[10:20, 50:70] = 1, 300, True
    by_boxes, by_mask = PixelCounts(), PixelCounts()
    by_boxes.add_boxes(marked, np.array([[-5, 0, 50, 90], [50.4, 9.6, 70, 20]]))
    by_mask.add_mask(marked, truth)
    assert by_boxes.summary() == by_mask.summary()
    assert by_mask.rates()["true_positive_rate"] == 200 / 4700
    assert by_mask.summary()["by_height"] == {
        "under_20_px": {"vehicles": 1, "hit": 1, "true_positive_rate": 1},
        "80_px_or_more": {"vehicles": 1, "hit": 0, "true_positive_rate": 0},
    }


def test_marks_in_ignored_boxes_are_not_false():
    marked = np.zeros((10, 10), bool)
    marked[:, :6] = True
    counts = PixelCounts()
    counts.add_boxes(marked, np.array([[0, 0, 3, 10]]), np.array([[0, 0, 6, 10]]))
    assert counts.rates()["f"] == 1


def test_truth_of_another_size_or_without_vehicles_has_no_score():
    counts = PixelCounts()
    with pytest.raises(InputError, match="truth is 3x2 but the result is 6x4"):
        counts.add_mask(np.zeros((4, 6), bool), np.zeros((2, 3), bool))
    with pytest.raises(InputError, match="both vehicle and background"):
        counts.rates()
