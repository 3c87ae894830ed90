import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from polar_vehicle_detection.geometry.flow import EightBit, track_points
from polar_vehicle_detection.stamped import Frame

NOISE = cv2.GaussianBlur(np.random.default_rng(0).random((120, 160), np.float32), (0, 0), 2)
PICTURE = cv2.normalize(NOISE, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
STEP_NS = 33_000_000


@given(st.floats(1e-3, 200), st.floats(0, 50))
def test_gain_and_offset_make_no_difference(gain, offset):
    scaled = ((PICTURE + offset) * gain).astype(np.float32)
    plain, other = (EightBit().convert(Frame(0, pixels)) for pixels in (PICTURE, scaled))
    assert np.ptp(plain) == 255
    assert cv2.absdiff(plain, other).max() <= 1


def test_something_hot_does_not_darken_the_rest_at_once():
    converter, raw = EightBit(), PICTURE.astype(np.uint16) + 7000
    before = converter.convert(Frame(0, raw))
    raw[:15, :20] = 7500
    steady, afresh = (c.convert(Frame(STEP_NS, raw)) for c in (converter, EightBit()))
    assert cv2.absdiff(before, steady)[20:].mean() < 0.15 * cv2.absdiff(before, afresh)[20:].mean()


def test_a_gain_jump_is_followed_at_once_even_after_a_blank_frame():
    converter, raw = EightBit(), PICTURE.astype(np.uint16)
    before = converter.convert(Frame(0, raw))
    assert not converter.convert(Frame(STEP_NS, np.full_like(raw, 9))).any()
    assert cv2.absdiff(before, converter.convert(Frame(2 * STEP_NS, 3 * raw + 40))).max() <= 1


def test_points_follow_a_known_shift_and_leave_the_picture():
    points = np.array([[50, 50], [90, 70], [158, 60]])
    moved, found = track_points(PICTURE, np.roll(PICTURE, (2, 5), (0, 1)), points)
    assert found.tolist() == [True, True, False]
    np.testing.assert_allclose(moved[:2] - points[:2], [[5, 2]] * 2, atol=0.1)
    assert track_points(PICTURE, PICTURE, points[:0])[0].shape == (0, 2)
