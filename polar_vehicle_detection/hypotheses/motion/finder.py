"""Finding the bodies that move: follow points, fit the still world, group the rest."""

import math

import cv2
import numpy as np

from polar_vehicle_detection.compiled.vector import patches
from polar_vehicle_detection.geometry.camera import Camera, Intrinsics
from polar_vehicle_detection.hypotheses.motion import scene
from polar_vehicle_detection.hypotheses.motion.bodies import DISTINCT_FLOW_PX, Body, find_bodies
from polar_vehicle_detection.hypotheses.motion.points import (
    CELL_PX,
    POINT,
    cell_centres,
    follow,
    reliable,
    seeded,
    thickness,
)
from polar_vehicle_detection.hypotheses.motion.scene import EgoMotion, Parallax
from polar_vehicle_detection.hypotheses.visibility import STARTING, Thumbnail
from polar_vehicle_detection.stamped import NS_PER_S, Odometry

NO_TEXTURE = "too little texture to tell the camera's motion"
MIN_POINTS = 20  # four for each unknown of the camera's motion
MAX_GAP_S = 0.55  # 2 Hz, with jitter; patches change too much over longer gaps
GAP = f"more than {MAX_GAP_S} s since the last usable frame"
MEMORY_S = 0.5  # long enough for slow motion to build up, and short beside a lane change
HEADING_MEMORY_S = 0.5
# What a perfect match still gets wrong, through blur, rolling shutter and the lens model.
FLOOR_SIGMA_PX = 0.1
USUAL_CAMERA_HEIGHT_M = 1.6
USUAL_FOCAL_OF_WIDTH = 0.8  # a field of view of 64 degrees
# Above the horizon by more than this, points serve mainly to fix the camera's motion.
SKY_DEPRESSION = -0.08
MIN_SURE_CORNER = 0.7  # a weaker patch can slide along its edge
MIN_HOVER_VOTES = 1.2  # more than one step gives
MAX_FITTED_POINTS = 500  # bounds the time of the fit
RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
FULL_TRUST_COVERAGE = 0.2  # of the cells below the horizon; most of a road is too bare to follow
MIN_TRUST = 0.03


class BodyFinder:
    """Works in the pixels of thumbnails of `size`, each `factor` of the frame's pixels wide."""

    def __init__(self, camera: Camera, size: tuple[int, int], factor: int, sigmas: float) -> None:
        self._camera, self._size, self._sigmas = camera, size, sigmas
        self._lens = _thumbnail_lens(camera.intrinsics, size, factor)
        self._height_m = (camera.mount and max(camera.mount.xyz_m[2], 0)) or None
        self._forward, _, up = camera.base_from_optical[:3, :3]
        self._mount_down = self._down = -up
        centres = cell_centres(size)
        self._cell_rays = self._lens.rays(centres).reshape(*centres.shape[:2], 3)
        self._stamp_ns: int | None = None
        self._odometry: Odometry | None = None
        self._pyramid: tuple[np.ndarray, ...] = ()
        self._points = np.zeros(0, POINT)
        self._heading, self._travels = self._forward, False
        self._turn_rate = np.zeros(3)
        self._speed: float | None = None  # camera heights a second
        self._has_horizon = camera.mount is not None
        self.trust = 0.0

    def step(
        self, stamp_ns: int, thumbnail: Thumbnail, odometry: Odometry | None
    ) -> list[Body] | str:
        """Return the moving bodies, or the reason why they cannot be told."""
        # A dead pixel keeps its place in the picture, like a vehicle ahead.
        pixels = np.clip(
            thumbnail.pixels, cv2.erode(thumbnail.pixels, RING), cv2.dilate(thumbnail.pixels, RING)
        )
        before, self._pyramid = self._pyramid, patches.pyramid(pixels)
        interval_s = math.inf if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / NS_PER_S
        result: list[Body] | str = GAP if before else STARTING
        if interval_s <= MAX_GAP_S:
            result = self._judge(before, interval_s, odometry)
        if isinstance(result, str) and result is not STARTING:
            self._points, self._speed, self._turn_rate = self._points[:0], None, np.zeros(3)
        self._stamp_ns, self._odometry = stamp_ns, odometry
        wanted = self._cell_rays @ self._down > SKY_DEPRESSION
        wanted[::2, ::2] = True
        self._points = seeded(self._points, pixels, wanted)
        return result

    def _judge(
        self, previous: tuple[np.ndarray, ...], interval_s: float, odometry: Odometry | None
    ) -> list[Body] | str:
        expected, measured_step = self._expect(interval_s, odometry)
        before = self._lens.rays(self._points["position"])
        matches = self._follow(previous, before, expected, measured_step, interval_s)
        kept = reliable(matches, self._size)
        points, matches, before = self._points.compress(kept), matches[kept], before[kept]
        places, cornerness = matches[:, patches.POSITION], matches[:, patches.CORNERNESS]
        if len(points) < MIN_POINTS or thickness(places) < CELL_PX:
            return NO_TEXTURE
        flows, points["position"] = places - points["position"], places
        after, focal = self._lens.rays(places), self._lens.fy
        floor = FLOOR_SIGMA_PX**2 + (0.015 * np.hypot(*flows.T)) ** 2
        covariances = (matches[:, patches.COVARIANCE] + floor[:, None] * (1, 0, 1)) / focal**2
        still = ~points["moving"] if points["moving"].mean() < 0.6 else np.ones(len(points), bool)
        # Faint marks and straight edges often seem to keep their place, like a vehicle ahead.
        corners = cornerness > MIN_SURE_CORNER
        sure = corners | ((cornerness > 0) & (np.hypot(*flows.T) > DISTINCT_FLOW_PX))
        fitted = np.flatnonzero(still & sure if np.sum(still & sure) > 2 * MIN_POINTS else still)
        fitted = fitted[:: len(fitted) // MAX_FITTED_POINTS + 1]
        motion = scene.estimate_ego_motion(
            before[fitted], after[fitted], covariances[fitted], expected, self._forward
        )
        if scene.stands_still(places, flows, motion, self._forward):
            motion, self._heading = EgoMotion(np.eye(3), self._forward, False), self._forward
            still = np.hypot(*flows.T) < scene.STILL_PX
        if motion is None:
            return NO_TEXTURE
        self._remember(motion, interval_s)
        parallax = scene.parallax_of(before, after, covariances, motion)
        depressions = after @ self._down
        step = self._road_step(parallax, depressions, still, interval_s)
        if measured_step is not None:
            # A wheel that spins or a pose that jumps must not set the whole road moving.
            step = measured_step if step is None else min(measured_step, 1.25 * abs(step))
        self._update_points(points, after, parallax, step, interval_s)
        points["moving"] &= corners | (sure & (points["hovering"] > MIN_HOVER_VOTES))
        self._points = points
        judged = points["age"] > 1  # one step proves nothing
        if not judged.any():
            return STARTING
        # Darkness, glare and bare surfaces all leave cells in which no point can be followed.
        cells = max(np.count_nonzero(self._cell_rays @ self._down > SKY_DEPRESSION), 1)
        coverage = np.count_nonzero(judged & sure & (depressions > SKY_DEPRESSION)) / cells
        self.trust = min(coverage / FULL_TRUST_COVERAGE, 1.0)
        if self.trust < MIN_TRUST:
            return NO_TEXTURE
        return find_bodies(
            points,
            flows,
            depressions * focal if self._has_horizon else None,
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
        turned = scene.turn(rays, expected.rotation)
        step = (self._speed or 0) * interval_s if step is None else step
        inverse_depth = np.clip(step * (turned @ self._down), 0, 0.4)
        on_road = turned - inverse_depth[:, None] * expected.heading
        places = self._lens.project(turned)
        road = self._lens.project(on_road) - places, on_road[:, 2] ** -1.5
        return follow(self._points, previous, self._pyramid, places, road, interval_s)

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
        self, parallax: Parallax, depressions: np.ndarray, usable: np.ndarray, interval_s: float
    ) -> float | None:
        step = scene.road_step(parallax, depressions, usable, self._travels)
        if step is None:
            self._speed = None
        elif self._speed is None or not self._travels:
            self._speed = step / interval_s
        else:
            self._speed += (step / interval_s - self._speed) * -math.expm1(-interval_s / 0.2)
        return None if self._speed is None else self._speed * interval_s

    def _update_points(
        self,
        points: np.ndarray,
        rays: np.ndarray,
        parallax: Parallax,
        step: float | None,
        interval_s: float,
    ) -> None:
        """Add this step to each point's record, and decide whether it moves.

        Residuals are summed with their signs, so that slow motion builds up while noise cancels.
        """
        focal, keep = self._lens.fy, math.exp(-interval_s / MEMORY_S)
        depressions, inverse_depth = rays @ self._down, parallax.inverse_depth()
        sigmas = focal * np.sqrt(parallax.variance)[:, [0, 1, 1]]
        # One bad match must not outweigh a record of good ones.
        model_error = 0.05 * focal * np.hypot(*parallax.flow.T)[:, None] * (1, 0, 0)
        limit = model_error + self._sigmas * sigmas
        residual = np.clip(focal * scene.residuals(parallax, depressions, step), -limit, limit)
        points["residual_sum"] = keep * points["residual_sum"] + residual
        points["model_error"] = keep * points["model_error"] + model_error
        points["variance"] = keep**2 * points["variance"] + sigmas[:, :2] ** 2
        residual_sum = points["residual_sum"].copy()
        residual_sum[:, 0] = np.abs(residual_sum[:, 0])
        allowed = (
            points["model_error"] + 1.01 * self._sigmas * np.sqrt(points["variance"])[:, [0, 1, 1]]
        )
        points["hovering"] *= keep
        if step and step > 0 and self._travels:
            bearings = rays @ np.cross(self._down, (0, 0, 1))
            order = np.argsort(bearings)
            feet_sigmas = np.sqrt(parallax.variance[:, 1]) / (parallax.epipole_distance * step)
            points["hovering"][order] += scene.hover_votes(
                bearings[order],
                depressions[order],
                inverse_depth[order] / step,
                feet_sigmas[order],
                0.8 * CELL_PX / focal,
            )
        points["moving"] = (residual_sum > allowed).any(axis=1) | (
            points["hovering"] > MIN_HOVER_VOTES
        )
        road = parallax.along_at((step or 0) * np.maximum(depressions, 0))
        points["on_road"] = np.hypot(parallax.along - road, parallax.across) < 0.25 * road
        points["velocity"] = parallax.flow * (self._lens.fx / interval_s, focal / interval_s)
        certain = parallax.epipole_distance**2 / (parallax.epipole_distance**2 + (10 / focal) ** 2)
        points["looming"] = (
            certain * inverse_depth * parallax.heading_z * self._travels / interval_s
        )
        points["age"] += 1


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def _thumbnail_lens(lens: Intrinsics | None, size: tuple[int, int], factor: int) -> Intrinsics:
    if lens is None:
        # A wrong focal length bends the flow of a turn a little, and changes nothing else.
        focal = USUAL_FOCAL_OF_WIDTH * size[0]
        return Intrinsics(size, focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2)
    cx, cy = (lens.cx + 0.5) / factor - 0.5, (lens.cy + 0.5) / factor - 0.5
    return Intrinsics(
        size, lens.fx / factor, lens.fy / factor, cx, cy, lens.distortion, lens.fisheye
    )
