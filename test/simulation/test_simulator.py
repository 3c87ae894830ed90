from itertools import combinations, product

import cv2
import numpy as np
import pytest

from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.sensors import COUNTS_PER_K
from polar_vehicle_detection.simulation.simulator import Simulator
from polar_vehicle_detection.simulation.traffic import PERSON

SMALL = {"seed": 10, "size": (320, 256), "visible_size": (320, 200)}


@pytest.fixture(scope="module")
def simulator():
    return Simulator(SceneSettings(**SMALL))


def project(camera, base_from_optical, points):
    return camera.intrinsics.project(
        (points - base_from_optical[:3, 3]) @ base_from_optical[:3, :3]
    )


def test_a_seed_gives_the_same_frames_in_any_order(simulator):
    other = Simulator(SceneSettings(**SMALL))
    other.lwir(2.0)
    assert np.array_equal(simulator.lwir(1.0)[0].pixels, other.lwir(1.0)[0].pixels)
    assert np.array_equal(simulator.visible(1.0).pixels, other.visible(1.0).pixels)


def test_items_come_in_order_and_the_shutter_repeats_a_frame():
    small = SMALL | {"size": (66, 50), "visible_size": (64, 40)}
    settings = SceneSettings(**small, duration_s=0.6, shutter_at_s=(0.15,), shutter_s=0.2)
    items = list(Simulator(settings).items())
    assert (np.diff([item.stamp_ns for _, item in items]) >= 0).all()
    names = [name for name, _ in items]
    assert [names.count(name) for name in ("lwir", "truth", "visible", "odom")] == [6, 6, 9, 30]
    frames = np.array([item.pixels for name, item in items if name == "lwir"])
    repeated = [False, *(frames[1:] == frames[:-1]).all((1, 2))]
    assert repeated == [False, False, True, True, False, False]
    assert repeated == [item.frozen for name, item in items if name == "truth"]


@pytest.mark.parametrize("platform", ["moving", "static"])
def test_boxes_fit_the_projected_3d_truth(platform):
    simulator = Simulator(SceneSettings(**SMALL, platform=platform))
    _, truth = simulator.lwir(1.0)
    whole = [vehicle for vehicle in truth.vehicles if not vehicle.truncated]
    assert len(whole) >= 4
    assert set(np.unique(truth.instances)) == {0, *(vehicle.id for vehicle in truth.vehicles)}
    for vehicle in whole:
        corners = np.array(list(product((-0.5, 0.5), (-0.5, 0.5), (0, 1)))) * vehicle.size_m
        turn = cv2.Rodrigues(np.array([0, 0, vehicle.heading_rad]))[0]
        points = corners @ turn.T + vehicle.position_m
        pixels = project(simulator.cameras["lwir"], truth.base_from_optical, points) + 0.5
        box = np.append(pixels.min(0), pixels.max(0))
        assert (abs(box - vehicle.full_box) <= 1 + 0.17 * np.tile(np.ptp(pixels, axis=0), 2)).all()
        assert 0 <= vehicle.occluded_share < 1
        if vehicle.occluded_share == 0:
            assert vehicle.box == pytest.approx(vehicle.full_box, abs=3)
    assert any(vehicle.occluded_share > 0.3 for vehicle in whole)


def test_odometry_and_true_velocities_explain_true_positions(simulator):
    before, after = simulator.odometry(1.0), simulator.odometry(1.05)
    assert before.at(after.stamp_ns).pose == pytest.approx(after.pose, abs=2e-3)
    later = {vehicle.id: vehicle for vehicle in simulator.lwir(1.05)[1].vehicles}
    both = [vehicle for vehicle in simulator.lwir(1.0)[1].vehicles if vehicle.id in later]
    assert {vehicle.moving for vehicle in both} == {True, False}
    for vehicle in both:
        expected = before.pose @ np.append(vehicle.position_m + 0.05 * vehicle.velocity_mps, 1)
        found = after.pose @ np.append(later[vehicle.id].position_m, 1)
        assert found == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("name", ["lwir", "visible"])
def test_optical_flow_follows_the_road(name):
    # No vehicle is near in this scene; its reflection would move over the road.
    simulator = Simulator(SceneSettings(**SMALL | {"seed": 4}, kind="thermal"))
    camera, pictures, pixels = simulator.cameras[name], [], []
    x, y = np.mgrid[8:13:0.5, -1.5:1.5:0.3].reshape(2, -1)
    road = simulator.odometry(1).pose @ np.stack([x, y, 0 * x, 0 * x + 1])
    for time_s in (1.0, 1.03):
        frame, truth = simulator.lwir(time_s)
        picture = (
            simulator.visible(time_s).pixels[..., 1] if name == "visible" else frame.pixels / 8
        )
        pictures.append(picture)
        sway = truth.base_from_optical @ np.linalg.inv(simulator.cameras["lwir"].base_from_optical)
        points = np.linalg.solve(simulator.odometry(time_s).pose, road)[:3].T
        pixels.append(project(camera, sway @ camera.base_from_optical, points).astype(np.float32))
    level = np.median(pictures[0][-60:]) - 128
    first, second = (np.clip(picture - level, 0, 255).astype(np.uint8) for picture in pictures)
    followed, _, _ = cv2.calcOpticalFlowPyrLK(first, second, pixels[0], None)
    moved_px, error_px = np.median(np.linalg.norm([pixels[0], followed] - pixels[1], axis=2), 1)
    assert moved_px > 1.5
    assert error_px < 0.2 * moved_px, (error_px, moved_px)


@pytest.mark.parametrize("layout", [(0, 135, 45, 90), (90, 45, 135, 0)])
def test_the_mosaic_has_the_thesis_cameras_contrast_and_the_stated_noise(layout):
    sensor = Simulator(SceneSettings(**SMALL, layout=layout)).sensor

    def read(angle_deg, stamp_ns=0):
        doubled = np.radians(2 * angle_deg)
        stokes = 12000 * np.array([1, np.cos(doubled), np.sin(doubled)], np.float32)
        return sensor.read(np.tile(stokes, (256, 320, 1)), stamp_ns).astype(float)

    for cell, angle in enumerate(layout):
        most, least = (
            np.median(read(a)[cell // 2 :: 2, cell % 2 :: 2]) for a in (angle, angle + 90)
        )
        contrast = {0: 0.52, 45: 0.41, 90: 0.53, 135: 0.41}[angle]
        assert (most - least) / most == pytest.approx(contrast, abs=0.002)
    assert (read(0, 1) - read(0, 2)).std() / 2**0.5 / COUNTS_PER_K == pytest.approx(0.04, rel=0.03)
    assert np.isin(read(0), (0, 16383)).sum() == 25


def test_vehicles_never_run_into_each_other(simulator):
    vehicles = [actor for actor in simulator.world.actors if actor.kind != PERSON]
    for time_s in np.arange(0, 4, 0.37):
        footprints = [
            (tuple(a.place_m(time_s)), tuple(a.size_m[:2]), np.degrees(a.heading_rad))
            for a in vehicles
        ]
        assert not any(cv2.rotatedRectangleIntersection(*p)[0] for p in combinations(footprints, 2))
