"""The motion cue on a ray-cast street of flat panels, whose geometry is known exactly."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from polar_vehicle_detection.geometry.camera import Camera, Intrinsics, Mount
from polar_vehicle_detection.hypotheses import visibility
from polar_vehicle_detection.hypotheses.motion import MotionCue, MotionSettings
from polar_vehicle_detection.stamped import Frame, Odometry

SIZE = 320, 200
LENS = Intrinsics(SIZE, 260, 260, 159.5, 99.5)
CAMERA = Camera(LENS, Mount(xyz_m=(0, 0, 1.6)))
NOISE = np.random.default_rng(0).normal(size=(512, 512)).astype(np.float32)
TEXTURE = sum(s * cv2.GaussianBlur(NOISE, (0, 0), s) for s in (1.5, 4, 10))
# A vehicle's rear: where it starts, forward and left, and its velocity.
LEAD, PARKED, ONCOMING = (12, 0.5, 10, 0), (20, -3.5, 0, 0), (28, 3.5, -12, 0)
CROSSING = 14, 3, 0, -5


def drive(vehicles, speed=10, turn=0.0, rate_hz=10, seconds=0.7, camera=CAMERA):
    """Return each frame, its odometry, and a map of which vehicle each pixel shows, from 1."""
    pixels = np.stack(np.meshgrid(*map(np.arange, SIZE)), axis=-1)
    optical = camera.intrinsics.rays(pixels).astype(np.float32)
    random, result = np.random.default_rng(1), []
    for n in range(round(seconds * rate_hz) + 1):
        t, pose = n / rate_hz, np.eye(4)
        pose[:3, :3], pose[0, 3] = Rotation.from_euler("z", turn * t).as_matrix(), speed * t
        eye = (pose @ camera.base_from_optical).astype(np.float32)
        rays, origin = eye[:3, :3] @ optical.T + 1e-7, eye[:3, 3:]
        # Panels: the axis they face, their place on it, texels a metre, and a vehicle's middle.
        panels = [(2, 0, 14, 0), (1, 9, 9, 0), (1, -9, 9, 0), (0, 90, 3, 0)]
        panels += [(0, x + vx * t, 18, y + vy * t) for x, y, vx, vy in vehicles]
        depth = np.full(rays.shape[1], np.inf, np.float32)
        texels, shown = np.zeros((2, len(depth)), np.float32), np.zeros(len(depth), int)
        for index, (axis, place, density, middle) in enumerate(panels):
            along = (place - origin[axis]) / rays[axis]
            hits = np.delete(origin + along * rays, axis, axis=0)
            hits[0] -= middle
            nearer = (along > 0) & (along < depth)
            if index > 3:
                nearer &= (np.abs(hits[0]) < 1.1) & (hits[1] < 1.5)
            np.copyto(depth, along, where=nearer)
            np.copyto(texels, hits * density + 70 * index, where=nearer)
            shown[nearer] = max(index - 3, 0)
        u, v = (texels % 512).reshape(2, *SIZE[::-1])
        picture = cv2.GaussianBlur(cv2.remap(TEXTURE, u, v, cv2.INTER_LINEAR), (0, 0), 0.7)
        picture = np.clip(128 + 45 * picture + random.normal(0, 0.7, u.shape), 0, 255)
        stamp = round(t * 1e9)
        result.append(
            (Frame(stamp, picture.astype(np.uint8)), Odometry(stamp, pose), shown.reshape(u.shape))
        )
    return result


def run(clip, camera=CAMERA, odometry=False, **settings):
    cue = MotionCue(MotionSettings(**settings))
    return [cue.process(frame, camera, pose if odometry else None) for frame, pose, _ in clip]


def check(hypothesis, shown, moving):
    assert hypothesis.alive
    mask = hypothesis.mask()
    for vehicle in moving:
        assert mask[shown == vehicle].mean() > 0.6
    assert mask[~np.isin(shown, moving)].mean() < 0.03
    for vehicle in set(np.unique(shown)) - {0, *moving}:
        assert mask[shown == vehicle].mean() < 0.1


def changed(clip, change):
    return [(replace(frame, pixels=change(frame.pixels)), *rest) for frame, *rest in clip]


@pytest.fixture(scope="module")
def traffic():
    return drive([LEAD, ONCOMING, PARKED])


@pytest.mark.parametrize(
    ("camera", "odometry"), [(Camera(), False), (Camera(LENS), True), (CAMERA, True)]
)
def test_finds_lead_and_oncoming_vehicles_but_not_a_parked_one(traffic, camera, odometry):
    check(run(traffic, camera, odometry)[-1], traffic[-1][2], [1, 2])


@pytest.mark.parametrize("odometry", [False, True])
@pytest.mark.parametrize(("speed", "turn"), [(0, 0), (0, 0.25), (0.5, 0), (-3, 0)])
def test_stopped_turning_creeping_and_reversing(speed, turn, odometry):
    clip = drive([CROSSING, PARKED], speed, turn, seconds=0.5)
    check(run(clip, CAMERA if odometry else Camera(), odometry)[-1], clip[-1][2], [1])


def test_a_bus_crossing_a_stopped_camera_is_not_taken_for_travel_sideways():
    still, clip = drive([], seconds=0)[0][0].pixels, []
    for n in range(6):
        pixels, shown = still.copy(), np.zeros(still.shape, int)
        bus = np.s_[40:160, 5 * n : 5 * n + 220]
        pixels[bus], shown[bus] = np.clip(128 + 45 * TEXTURE[:120, :220], 0, 255), 1
        clip.append((Frame(n * 10**8, pixels), None, shown))
    check(run(clip, Camera())[-1], shown, [1])


@pytest.mark.parametrize("rate_hz", [30, 100])
def test_any_frame_rate(rate_hz):
    clip = drive([LEAD, PARKED], rate_hz=rate_hz, seconds=0.4)
    for hypothesis, (frame, _, shown) in zip(run(clip)[-3:], clip[-3:], strict=True):
        assert hypothesis.stamp_ns == frame.stamp_ns
        check(hypothesis, shown, [1])


def test_a_distorting_lens_on_a_slanted_mount():
    lens = replace(LENS, distortion=(-0.25, 0.05, 0, 0, 0))
    camera = Camera(lens, Mount(xyz_m=(1, 0, 2.0), rpy_deg=(2, 8, 15)))
    clip = drive([LEAD], camera=camera, seconds=0.5)
    check(run(clip, camera)[-1], clip[-1][2], [1])


@pytest.mark.parametrize("known", [True, False])
def test_a_sideways_camera_sees_nothing_move_in_a_still_street(known):
    camera = Camera(LENS, Mount(xyz_m=(0, 0, 1.6), rpy_deg=(0, 0, 90)))
    clip = drive([], speed=4, camera=camera, seconds=0.5)
    check(run(clip, camera if known else Camera())[-1], clip[-1][2], [])


@pytest.mark.parametrize("scale", [0, 3])
def test_wrong_odometry_raises_no_false_alarms(traffic, scale):
    stretch = np.ones((4, 4))
    stretch[:3, 3] = scale
    clip = [(frame, replace(o, pose=o.pose * stretch), shown) for frame, o, shown in traffic]
    hypothesis = run(clip, odometry=True)[-1]
    assert hypothesis.alive
    assert hypothesis.mask()[traffic[-1][2] == 0].mean() < 0.02


@pytest.mark.parametrize("method", ["bodies", "thesis"])
def test_results_repeat_whatever_else_used_the_random_generators(traffic, method):
    first = run(traffic, method=method)[-1]
    cv2.setRNGSeed(99)
    cv2.randu(np.zeros(100), 0, 1)
    assert first.confidence.any()
    assert np.array_equal(first.confidence, run(traffic, method=method)[-1].confidence)


@pytest.mark.parametrize(
    "change", [lambda p: p.astype(np.uint16) * 20 + 7000, lambda p: p.astype(np.float32) / 255]
)
def test_bit_depth_gain_and_offset_make_no_difference(traffic, change):
    plain, other = run(traffic)[-1].mask(), run(changed(traffic, change))[-1].mask()
    assert (plain & other).sum() > 0.9 * (plain | other).sum()


def test_the_bonnet_and_dead_pixels_are_not_vehicles():
    def spoil(pixels):
        pixels = pixels.copy()
        pixels[165:] = np.clip(128 + 45 * TEXTURE[:35, :320], 0, 255)
        pixels[105:160:11, 20::23] = 255
        return pixels

    clip = changed(drive([]), spoil)
    check(run(clip)[-1], clip[-1][2], [])


def test_glare_lowers_trust(traffic):
    def dazzle(pixels):
        return np.where(np.arange(SIZE[0]) > 40, np.uint8(255), pixels)

    assert run(traffic)[-1].trust > 0.9
    assert run(changed(traffic, dazzle))[-1].trust < 0.6


def dots(places):
    picture = np.zeros(SIZE[::-1], np.uint8)
    for x, y in places:
        picture[y : y + 3, x : x + 3] = 200
    return picture


POOR = {
    "blank": lambda n: dots([]),
    "dark": lambda n: np.random.default_rng(n).normal(9, 2, SIZE[::-1]).clip(0).astype(np.uint8),
    "three corners": lambda n: dots([(50 + n, 50), (200 + n, 80), (120 + n, 150)]),
    "collinear": lambda n: dots([(x + n, 120) for x in range(10, 300, 9)]),
}


@pytest.mark.parametrize("method", ["bodies", "thesis"])
@pytest.mark.parametrize("kind", POOR)
def test_poor_frames_abstain_and_points_are_seeded_again(traffic, kind, method):
    good = [frame.pixels for frame, _, _ in traffic]
    pictures = good[:3] + [POOR[kind](n) for n in range(3)] + good[3:]
    cue = MotionCue(MotionSettings(method=method))
    results = [cue.process(Frame(n * 10**8, p), CAMERA) for n, p in enumerate(pictures)]
    assert [result.alive for result in results[2:6]] == [True, False, False, False]
    assert results[-1].alive


def test_a_shutter_freeze_is_a_stall_and_not_a_stop():
    clip = drive([LEAD], seconds=2.4)
    frozen = [(replace(clip[4][0], stamp_ns=f.stamp_ns), *rest) for f, *rest in clip[5:20]]
    results = run(clip[:5] + frozen + clip[20:])
    assert {result.blind_reason for result in results[5:20]} == {visibility.FROZEN}
    check(results[-1], clip[-1][2], [1])


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (17, 300), (401, 643)])
def test_odd_sizes_and_repeated_stamps(shape):
    cue = MotionCue(MotionSettings())
    for n, stamp in enumerate([0, 0, 1, 2, 2, 3]):
        pixels = cv2.resize(TEXTURE[:100, n : n + 160], shape[::-1])
        assert cue.process(Frame(stamp * 10**8, pixels), Camera()).image_size == shape[::-1]


def test_the_real_van_is_marked_and_the_bonnet_is_not(data):
    cue, masks = MotionCue(MotionSettings()), []
    for n in range(62, 75):
        pixels = cv2.imread(str(data / "thermal-drive" / "frames" / f"{n:03}.png"), -1)
        masks.append(cue.process(Frame(n * 10**8, pixels), Camera()).mask())
    assert masks[-1][280:330, 130:210].mean() > 0.8
    assert not np.any([mask[450:] for mask in masks])
