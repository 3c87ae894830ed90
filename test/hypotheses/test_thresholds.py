import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from polar_vehicle_detection.hypotheses.thresholds import ThresholdSettings, threshold

PICTURE = np.random.default_rng(0).integers(0, 256, (40, 50)).astype(np.uint8)


def test_global_is_equation_7_4():
    marks = threshold(PICTURE, ThresholdSettings(method="global", threshold_counts=200))
    assert np.array_equal(marks, 255 * (PICTURE >= 200))


def test_local_is_equations_7_5_and_7_6():
    p_local = -20.05
    marks = threshold(PICTURE, ThresholdSettings(method="local", threshold_counts=-p_local))
    wanted = uniform_filter(PICTURE.astype(float), 3) - p_local <= PICTURE
    assert np.array_equal(marks[1:-1, 1:-1] > 0, wanted[1:-1, 1:-1])


@pytest.mark.parametrize("method", ["global", "local"])
def test_thresholds_in_sigma_ignore_gain_and_offset(method):
    settings = ThresholdSettings(method=method, threshold_sigma=1)
    marks = threshold(PICTURE, settings)
    assert 0.1 < marks.mean() / 255 < 0.3
    assert np.array_equal(marks, threshold(PICTURE.astype(np.uint16) * 40 + 9000, settings))
