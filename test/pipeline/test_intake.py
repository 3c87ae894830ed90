import numpy as np

from polar_vehicle_detection.pipeline.intake import FrameCheck
from polar_vehicle_detection.pipeline.rig.cameras import CameraSettings
from polar_vehicle_detection.stamped import Frame


def noise(seed, shape=(8, 12)):
    return np.random.default_rng(seed).integers(0, 255, shape, np.uint8)


def admit(pictures, **settings):
    check = FrameCheck(CameraSettings(kind="thermal", **settings))
    return [check.admit(Frame(index * 10**9, pixels)) for index, pixels in enumerate(pictures)]


def test_rows_are_cut_and_the_offset_is_added():
    (frame,) = admit([noise(0)], cut_rows=(1, 2), time_offset_s=-0.5)
    assert np.array_equal(frame.pixels, noise(0)[1:-2])
    assert frame.stamp_ns == -500_000_000


def test_colour_becomes_grey_and_nan_becomes_finite():
    holed = noise(1).astype(np.float32)
    holed[2, 3] = np.nan
    grey, finite = admit([np.dstack([noise(0)] * 3), holed])
    assert np.array_equal(grey.pixels, noise(0))
    assert finite.pixels[2, 3] == np.nanmedian(holed)


def test_frames_that_cannot_be_judged_say_why():
    empty = np.empty((0, 0), np.uint8)
    frames = admit([empty, noise(0), noise(0), empty, noise(0) * 0, noise(1, (4, 4)), noise(2)])
    assert frames[0] is None
    for frame, word in zip(frames[2:6], ("stalled", "unreadable", "blank", "4x4"), strict=True):
        assert word in frame.fault
        assert frame.size == (12, 8)
    assert frames[1].fault == frames[6].fault == ""


def test_a_new_size_that_lasts_is_accepted():
    frames = admit([noise(0)] + [noise(seed, (6, 6)) for seed in range(1, 5)])
    assert [(frame.size, frame.fault) for frame in frames[3:]] == [((6, 6), "")] * 2


def test_absurd_readings_count_as_missing():
    pixels = np.arange(16, dtype=np.float32).reshape(4, 4)
    pixels[0, :3] = 1e38, -np.inf, np.nan
    frame = FrameCheck(CameraSettings(kind="thermal")).admit(Frame(0, pixels))
    assert frame.pixels[0].tolist() == [9, 9, 9, 3]
