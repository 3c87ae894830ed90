"""Finding the bodies that move: follow points, fit the still world, group the rest."""

import math

import cv2
import numpy as np

from polar_vehicle_detection.geometry.camera import Camera, Intrinsics
from polar_vehicle_detection.hypotheses.motion import points as motion_points
from polar_vehicle_detection.hypotheses.motion import scene as motion_scene
from polar_vehicle_detection.hypotheses.motion.bodies import DISTINCT_FLOW_PX, Body, find_bodies
from polar_vehicle_detection.hypotheses.motion.patches import pyramid
from polar_vehicle_detection.hypotheses.motion.points import CELL_PX
from polar_vehicle_detection.hypotheses.motion.scene import EgoMotion, Parallax
from polar_vehicle_detection.hypotheses.view import STARTING, View
from polar_vehicle_detection.stamped import NS_PER_S, Odometry

NO_TEXTURE = "too little texture to tell the camera's motion"
MIN_POINTS = 20
MAX_GAP_S = 0.55
GAP = f"more than {MAX_GAP_S} s since the last usable frame"
MEMORY_S = 0.5
HEADING_MEMORY_S = 0.5
# What a perfect match still gets wrong, through blur, rolling shutter and the lens model.
FLOOR_SIGMA_PX = 0.1
USUAL_CAMERA_HEIGHT_M = 1.6
USUAL_FOCAL_OF_WIDTH = 0.8
# Above the horizon by more than this, points serve mainly to fix the camera's motion.
SKY_DROP = -0.08
MIN_SURE_CORNER = 0.7
MIN_HOVER_VOTES = 1.2  # more than one step gives
MAX_FITTED_POINTS = 500
RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
FULL_TRUST_COVERAGE = 0.2
MIN_TRUST = 0.03


class BodyFinder:
    """Works in the pixels of views of `size`, each `factor` of the frame's pixels wide."""

    def __init__(self, camera: Camera, size: tuple[int, int], factor: int, sigmas: float) -> None:
        self._camera, self._size, self._sigmas = camera, size, sigmas
        self._lens = _view_lens(camera.intrinsics, size, factor)
        self._height_m = (camera.mount and max(camera.mount.xyz_m[2], 0)) or None
        self._forward, _, up = camera.base_from_optical[:3, :3]
        self._mount_down = self._down = -up
        centres = motion_points.cell_centres(size)
        self._cell_rays = self._lens.rays(centres).reshape(*centres.shape[:2], 3)
        self._stamp_ns: int | None = None
        self._odometry: Odometry | None = None
        self._pyramid: tuple[np.ndarray, ...] = ()
        self._points = np.zeros(0, motion_points.POINT)
        self._heading, self._travels = self._forward, False
        self._turn_rate = np.zeros(3)
        self._speed: float | None = None  # camera heights a second
        self._has_horizon = camera.mount is not None
        self.trust = 0.0

    def step(self, stamp_ns: int, view: View, odometry: Odometry | None) -> list[Body] | str:
        """Return the moving bodies, or the reason why they cannot be told."""
        # A dead pixel keeps its place in the picture, like a vehicle ahead.
        pixels = np.clip(view.pixels, cv2.erode(view.pixels, RING), cv2.dilate(view.pixels, RING))
        before, self._pyramid = self._pyramid, pyramid(pixels)
        interval_s = math.inf if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / NS_PER_S
        result: list[Body] | str = GAP if before else STARTING
        if interval_s <= MAX_GAP_S:
            result = self._judge(before, interval_s, odometry)
        if isinstance(result, str) and result is not STARTING:
            self._points, self._speed, self._turn_rate = self._points[:0], None, np.zeros(3)
        self._stamp_ns, self._odometry = stamp_ns, odometry
        wanted = self._cell_rays @ self._down > SKY_DROP
        wanted[::2, ::2] = True
        self._points = motion_points.seeded(self._points, pixels, wanted)
        return result

    def _judge(
        self, previous: tuple[np.ndarray, ...], interval_s: float, odometry: Odometry | None
    ) -> list[Body] | str:
        expected, measured_step = self._expect(interval_s, odometry)
        before = self._lens.rays(self._points["place"])
        matches = self._follow(previous, before, expected, measured_step, interval_s)
        kept = motion_points.reliable(matches, self._size)
        points, matches, before = self._points.compress(kept), matches[kept], before[kept]
        if len(points) < MIN_POINTS or motion_points.thickness(matches[:, :2]) < CELL_PX:
            return NO_TEXTURE
        flows, points["place"] = matches[:, :2] - points["place"], matches[:, :2]
        after, focal = self._lens.rays(matches[:, :2]), self._lens.fy
        floor = FLOOR_SIGMA_PX**2 + (0.015 * np.hypot(*flows.T)) ** 2
        covariances = (matches[:, 3:6] + floor[:, None] * (1, 0, 1)) / focal**2
        still = ~points["moving"] if points["moving"].mean() < 0.6 else np.ones(len(points), bool)
        # Faint marks and straight edges often seem to keep their place, like a vehicle ahead.
        corners = matches[:, 6] > MIN_SURE_CORNER
        sure = corners | ((matches[:, 6] > 0) & (np.hypot(*flows.T) > DISTINCT_FLOW_PX))
        fitted = np.flatnonzero(still & sure if np.sum(still & sure) > 2 * MIN_POINTS else still)
        fitted = fitted[:: len(fitted) // MAX_FITTED_POINTS + 1]
        motion = motion_scene.estimate_ego_motion(
            before[fitted], after[fitted], covariances[fitted], expected, self._forward
        )
        if motion_scene.stands_still(matches[:, :2], flows, motion, self._forward):
            motion, self._heading = EgoMotion(np.eye(3), self._forward, False), self._forward
            still = np.hypot(*flows.T) < motion_scene.STILL_PX
        if motion is None:
            return NO_TEXTURE
        self._remember(motion, interval_s)
        parallax = motion_scene.parallax_of(before, after, covariances, motion)
        drops = after @ self._down
        step = self._road_step(parallax, drops, still, interval_s)
        if measured_step is not None:
            # A wheel that spins or a pose that jumps must not set the whole road moving.
            step = measured_step if step is None else min(measured_step, 1.25 * abs(step))
        self._weigh(points, after, parallax, step, interval_s)
        points["moving"] &= corners | (sure & (points["hovering"] > MIN_HOVER_VOTES))
        self._points = points
        judged = points["age"] > 1  # one step proves nothing
        if not judged.any():
            return STARTING
        # Darkness, glare and bare surfaces all leave cells in which no point can be followed.
        cells = max(np.count_nonzero(self._cell_rays @ self._down > SKY_DROP), 1)
        coverage = np.count_nonzero(judged & sure & (drops > SKY_DROP)) / cells
        self.trust = min(coverage / FULL_TRUST_COVERAGE, 1.0)
        if self.trust < MIN_TRUST:
            return NO_TEXTURE
        return find_bodies(
            points,
            flows,
            drops * focal if self._has_horizon else None,
            self._height_m or USUAL_CAMERA_HEIGHT_M,
            interval_s,
        )

    def _expect(
        self, interval_s: float, odometry: Odometry | None
    ) -> tuple[EgoMotion, float | None]:
        """Return the likeliest motion, and its length in camera heights if odometry gives it."""
        rotation = cv2.Rodrigues(self._turn_rate * interval_s)[0]
        if odometry is None or self._odometry is None or self._camera.mount is None:
            return EgoMotion(rotation, self._heading, self._travels), None
        mount = self._camera.base_from_optical
        now_from_before = cv2.invert(odometry.pose @ mount)[1] @ self._odometry.pose @ mount
        length_m = float(np.linalg.norm(now_from_before[:3, 3]))
        # The picture knows the heading better than a mount that is a degree out, but not its sign.
        ahead = self._heading @ now_from_before[:3, 3] <= 0
        heading = self._heading if ahead else -self._heading
        step = length_m / self._height_m if self._height_m else None
        return EgoMotion(now_from_before[:3, :3].copy(), heading, self._travels), step

    def _follow(
        self,
        previous: tuple[np.ndarray, ...],
        rays: np.ndarray,
        expected: EgoMotion,
        step: float | None,
        interval_s: float,
    ) -> np.ndarray:
        turned = motion_scene.turn(rays, expected.rotation)
        step = (self._speed or 0) * interval_s if step is None else step
        nearness = np.clip(step * (turned @ self._down), 0, 0.4)
        on_road = turned - nearness[:, None] * expected.heading
        places = self._lens.project(turned)
        road = self._lens.project(on_road) - places, on_road[:, 2] ** -1.5
        return motion_points.follow(self._points, previous, self._pyramid, places, road, interval_s)

    def _remember(self, motion: EgoMotion, interval_s: float) -> None:
        # Bumps do not last, so only the turn about the vertical is expected to go on.
        turn = cv2.Rodrigues(motion.rotation)[0].ravel()
        self._turn_rate = self._down * (turn @ self._down) / interval_s
        if motion.travels:
            settled = self._travels and motion.heading @ self._heading > 0.9
            share = -math.expm1(-interval_s / HEADING_MEMORY_S) if settled else 1
            self._heading = _unit(self._heading + share * (motion.heading - self._heading))
            # The platform travels along the road, so the horizon passes through its heading.
            down = self._mount_down - (self._mount_down @ self._heading) * self._heading
            self._down = _unit(down) if np.linalg.norm(down) > 0.7 else self._mount_down
            self._has_horizon = True
        self._travels = motion.travels

    def _road_step(
        self, parallax: Parallax, drops: np.ndarray, usable: np.ndarray, interval_s: float
    ) -> float | None:
        step = motion_scene.road_step(parallax, drops, usable, self._travels)
        if step is None:
            self._speed = None
        elif self._speed is None or not self._travels:
            self._speed = step / interval_s
        else:
            self._speed += (step / interval_s - self._speed) * -math.expm1(-interval_s / 0.2)
        return None if self._speed is None else self._speed * interval_s

    def _weigh(
        self,
        points: np.ndarray,
        rays: np.ndarray,
        parallax: Parallax,
        step: float | None,
        interval_s: float,
    ) -> None:
        """Add this step to each point's record, and decide whether it moves.

        Departures are summed with their signs, so that slow motion builds up while noise cancels.
        """
        focal, keep = self._lens.fy, math.exp(-interval_s / MEMORY_S)
        drops, nearness = rays @ self._down, parallax.nearness()
        sigmas = focal * np.sqrt(parallax.variance)[:, [0, 1, 1]]
        # One bad match must not outweigh a record of good ones.
        slack = 0.05 * focal * np.hypot(*parallax.flow.T)[:, None] * (1, 0, 0)
        limit = slack + self._sigmas * sigmas
        departure = np.clip(focal * motion_scene.departures(parallax, drops, step), -limit, limit)
        points["drift"] = keep * points["drift"] + departure
        points["slack"] = keep * points["slack"] + slack
        points["variance"] = keep**2 * points["variance"] + sigmas[:, :2] ** 2
        drift = points["drift"].copy()
        drift[:, 0] = np.abs(drift[:, 0])
        allowed = points["slack"] + 1.01 * self._sigmas * np.sqrt(points["variance"])[:, [0, 1, 1]]
        points["hovering"] *= keep
        if step and step > 0 and self._travels:
            bearings = rays @ np.cross(self._down, (0, 0, 1))
            order = np.argsort(bearings)
            feet_sigmas = np.sqrt(parallax.variance[:, 1]) / (parallax.lever * step)
            points["hovering"][order] += motion_scene.hover_votes(
                bearings[order],
                drops[order],
                nearness[order] / step,
                feet_sigmas[order],
                0.8 * CELL_PX / focal,
            )
        points["moving"] = (drift > allowed).any(axis=1) | (points["hovering"] > MIN_HOVER_VOTES)
        road = parallax.along_at((step or 0) * np.maximum(drops, 0))
        points["on_road"] = np.hypot(parallax.along - road, parallax.across) < 0.25 * road
        points["velocity"] = parallax.flow * (self._lens.fx / interval_s, focal / interval_s)
        certain = parallax.lever**2 / (parallax.lever**2 + (10 / focal) ** 2)
        points["looming"] = certain * nearness * parallax.heading_z * self._travels / interval_s
        points["age"] += 1


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def _view_lens(lens: Intrinsics | None, size: tuple[int, int], factor: int) -> Intrinsics:
    if lens is None:
        # A wrong focal length bends the flow of a turn a little, and changes nothing else.
        focal = USUAL_FOCAL_OF_WIDTH * size[0]
        return Intrinsics(size, focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2)
    cx, cy = (lens.cx + 0.5) / factor - 0.5, (lens.cy + 0.5) / factor - 0.5
    return Intrinsics(
        size, lens.fx / factor, lens.fy / factor, cx, cy, lens.distortion, lens.fisheye
    )
