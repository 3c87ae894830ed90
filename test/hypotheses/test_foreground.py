import cv2
import numpy as np
import pytest
from filterpy.common import Q_discrete_white_noise
from filterpy.kalman import KalmanFilter

from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.hypotheses import visibility
from polar_vehicle_detection.hypotheses.foreground import ForegroundCue, ForegroundSettings
from polar_vehicle_detection.hypotheses.foreground import blobs as foreground_blobs
from polar_vehicle_detection.hypotheses.foreground import scene as foreground_scene
from polar_vehicle_detection.stamped import Frame


def scenery(seed):
    noise = np.random.default_rng(seed).random((120, 160), np.float32)
    return cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2.5), None, 40, 140, cv2.NORM_MINMAX)


SCENERY = scenery(0)
METHODS = pytest.mark.parametrize("method", ["refined", "paper"])


def passing(t):
    return round(50 * (t - 1.5)) if t >= 1.5 else None


def picture(n, left, background=SCENERY):
    pixels = background + np.random.default_rng(n).normal(0, 1, background.shape)
    if left is not None:
        pixels[60:80, left : left + 30] += 210 - background[60:80, left : left + 30]
    return pixels.astype(np.float32)


def run(place, seconds, change=lambda pixels, t: pixels, rate_hz=20, **settings):
    cue, results = ForegroundCue(ForegroundSettings(**settings)), []
    for n in range(round(seconds * rate_hz) + 1):
        t = n / rate_hz
        results.append(cue.process(Frame(round(t * 1e9), change(picture(n, place(t)), t))))
    return results


def assert_only(hypothesis, left):
    assert len(hypothesis.regions) == 1
    assert iou(hypothesis.regions, np.array([[left, 60, left + 30, 80]]))[0, 0] > 0.7
    assert hypothesis.mask()[60:80, left : left + 30].mean() > 0.95


@METHODS
@pytest.mark.parametrize("rate_hz", [10, 100])
def test_a_passing_vehicle_is_the_only_region(method, rate_hz):
    results = run(passing, 2.5, rate_hz=rate_hz, method=method)
    assert not results[0].alive
    assert results[rate_hz].alive
    assert not results[rate_hz].mask().any()
    assert_only(results[-1], 50)


@METHODS
@pytest.mark.parametrize(
    "scale", [lambda p: p.astype(np.float32) / 255, lambda p: p.astype(np.uint16) * 40 + 3000]
)
def test_floats_and_16_bits_give_the_mask_of_the_8_bit_picture(method, scale):
    plain = run(passing, 2.5, lambda p, t: p.astype(np.uint8), method=method)[-1]
    other = run(passing, 2.5, lambda p, t: scale(p.astype(np.uint8)), method=method)[-1]
    assert plain.mask().any()
    assert np.array_equal(plain.mask(), other.mask())


def sway(pixels, t):
    move = np.array([[1, 0, 2.5 * np.sin(9 * t)], [0, 1, 1.5 * np.sin(13 * t)]])
    return cv2.warpAffine(pixels, move, (160, 120), borderMode=cv2.BORDER_REFLECT)


@pytest.mark.parametrize(
    "change",
    [
        lambda p, t: p * 0.6 + 500 if t > 1 else p,
        lambda p, t: p * (1 + t),
        lambda p, t: 90 * (p / 90) ** 1.8 if t > 1 else p,
        sway,
    ],
    ids=["gain jump", "gain ramp", "tone curve", "sway"],
)
def test_rides_out(change):
    results = run(passing, 2.5, change)
    assert all(result.alive and not len(result.regions) for result in results[10:30])
    assert len(results[-1].regions) == 1
    assert results[-1].mask()[62:78, 53:77].all()


@pytest.mark.parametrize("shutter", ["frozen", "blank", "noise", "vignette", "silent"])
def test_a_shutter_event_abstains_and_leaves_the_background_whole(shutter):
    cue, glow = ForegroundCue(ForegroundSettings()), np.hypot(*np.mgrid[-60:60, -80:80])
    for n in range(66):
        pixels = picture(n, passing(n / 20)) + (25 if n >= 65 else 0)
        closed = 35 <= n < 65
        if closed and shutter == "silent":
            continue
        if closed:
            pixels = {
                "frozen": picture(34, passing(34 / 20)),
                "blank": 0 * pixels,
                "noise": picture(n, None, 0 * SCENERY),
                "vignette": picture(n, None, glow),
            }[shutter]
        result = cue.process(Frame(n * 50_000_000, pixels))
        assert n < 10 or result.alive != closed
        assert not (closed and shutter == "frozen") or result.blind_reason == visibility.FROZEN
    assert_only(result, passing(65 / 20))


def test_a_vehicle_that_stops_is_held_for_about_hold_s():
    results = run(lambda t: min(passing(t), 50) if t >= 1.5 else None, 12, rate_hz=10, hold_s=6)
    assert_only(results[55], 50)
    assert not results[-1].mask().any()


def test_a_vehicle_that_leaves_leaves_no_ghost():
    assert_only(run(lambda t: 10 + (passing(t) or 0), 3.5)[-1], 110)


def test_a_turned_camera_abstains_and_then_learns_its_new_view():
    other = scenery(1)
    results = run(lambda t: None, 4.5, lambda p, t: p - SCENERY + other if t > 1 else p)
    assert results[30].blind_reason == foreground_scene.CHANGED
    assert results[-1].alive
    assert not any(len(result.regions) for result in results)


def test_weak_contrast_and_glare_lower_trust():
    faint = run(lambda t: None, 1, lambda p, t: p - 0.8 * SCENERY)[-1]
    dazzled = run(lambda t: None, 1, lambda p, t: np.minimum(p, 85))[-1]
    assert run(lambda t: None, 1)[-1].trust > 0.95
    assert 0 < faint.trust < 0.7
    assert 0 < dazzled.trust < 0.7


def test_the_feedback_filter_agrees_with_filterpy():
    blobs, peer = foreground_blobs.BlobFilter(), KalmanFilter(2, 1)
    peer.x[0], peer.H[0, 0], peer.R[0, 0] = 10, 1, foreground_blobs.MEASURED_PX2
    peer.P = np.diag([foreground_blobs.MEASURED_PX2, foreground_blobs.FIRST_SPEED_PX2_PER_S2])
    blobs.update(np.array([[10.0, 0, 50, 20]]))
    for interval_s, left in (0.1, 17), (0.03, 18), (0.0, 19), (0.2, 33), (0.1, 38):
        noise = Q_discrete_white_noise(2, interval_s, foreground_blobs.ACCELERATION_PX2_PER_S4)
        peer.predict(F=np.array([[1, interval_s], [0, 1]]), Q=noise)
        assert blobs.predict(interval_s, (20, 200))[0].argmax() == round(peer.x[0, 0])
        peer.update(left)
        blobs.update(np.array([[left, 0.0, left + 40, 20]]))


def test_real_highway(data):
    cue, folder = ForegroundCue(ForegroundSettings()), data / "static-highway"
    for n in range(500, 701):
        pixels = cv2.imread(str(folder / "frames" / f"{n:04}.jpg"), 0)
        result = cue.process(Frame(n * 33_333_333, pixels))
    mask, labels = result.mask(), cv2.imread(str(folder / "truth" / "0700.png"), 0)
    assert mask[labels == 255].mean() > 0.95
    assert mask[labels <= 50].mean() < 0.01
