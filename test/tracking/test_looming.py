import cv2
import numpy as np
import pytest

from polar_vehicle_detection.stamped import Frame
from polar_vehicle_detection.tracking.looming import Looming


def texture(seed):
    noise = np.random.default_rng(seed).uniform(0, 4000, (512, 640)).astype(np.float32)
    return cv2.GaussianBlur(noise, (0, 0), 3)


@pytest.mark.parametrize(("closing_mps", "rate_hz"), [(10, 10), (-6, 30), (0, 10)])
def test_looming_is_closing_speed_over_distance_however_rough_the_box(scene, closing_mps, rate_hz):
    looming, rng, rear, errors = Looming(), np.random.default_rng(0), texture(1), []
    for t in np.arange(0, 0.8, 1 / rate_hz):
        distance_m = 20 - closing_mps * t
        scale, x = 20 / distance_m, 300 + 40 * t
        warp = np.array([[scale, 0, x - 320 * scale], [0, scale, 256 - 256 * scale]])
        pixels = cv2.warpAffine(rear, warp, (640, 512)) * (1 + t) + 500 * t
        box = np.array([x, 256, x, 256]) + scale * np.array([-30, -25, 30, 25])
        found = scene.found(t, box + rng.normal(0, 3, 4))
        measured = looming.measure(found, Frame(found.stamp_ns, pixels)).looming_per_s
        if measured is not None:
            errors.append(measured[0] - (closing_mps / distance_m, 0))
    error, sigma = np.transpose(errors)
    assert len(error) == 7
    assert np.abs(error).mean() < 0.015 and (np.abs(error) < 3 * sigma).all()


@pytest.mark.parametrize("box", [[300, 200, 360, 250], [-20, -20, 30, 30], [700, 0, 760, 50]])
@pytest.mark.parametrize("second", [texture(2), np.zeros((512, 640), np.uint8)])
def test_unrelated_pictures_give_no_looming(scene, box, second):
    looming = Looming()
    for t, pixels in ((0, texture(1)), (0.2, second)):
        found = looming.measure(scene.found(t, box), Frame(round(t * 1e9), pixels))
    assert np.isnan(found.looming_per_s).all()
