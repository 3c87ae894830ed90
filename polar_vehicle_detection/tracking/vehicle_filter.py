"""The default 3D filter: an extended Kalman filter on a box's four edges.

Each track has two: one for a vehicle that moves, and one for a vehicle that is parked. From a
moving platform the second finds range by parallax. Their likelihoods decide between them.
"""

import numpy as np

from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.geometry.range import undistorted_edges
from polar_vehicle_detection.geometry.vehicle_box import outlines
from polar_vehicle_detection.tracking import ground, vehicle_motion
from polar_vehicle_detection.tracking.edges import OUTWARD
from polar_vehicle_detection.tracking.first_guess import first_guess
from polar_vehicle_detection.tracking.kalman import update_each
from polar_vehicle_detection.tracking.life import INDEPENDENT_S
from polar_vehicle_detection.tracking.step import Places, Sightings, Step
from polar_vehicle_detection.tracking.vehicle_sizes import BROAD_COVARIANCE, BROAD_FORM, roof_share
from polar_vehicle_detection.tracking.vehicle_state import (
    FORM,
    HEADING,
    LENGTH,
    MOVING,
    PARKED,
    SCALE,
    SIZE,
    TYPICAL_SCALE,
    VELOCITY,
    WIDTH,
    X,
    Y,
    Z,
    blend,
    in_metres,
)

FIRST_SPEED_MPS = 12.0
FIRST_HEADING_RAD = {False: 0.15, True: 0.3}  # by whether the platform is static
SHAKE_RAD = 0.002
OUTLINE_NOISE = 0.015  # as a share of the box
# An edge further out than this counts for less; sooner, if a nearer vehicle may be hiding it.
ROBUST_SIGMAS = 2.0
COVERED_SIGMAS = 0.7
IGNORED = 1e3
TAIL_DEGREES = 8
# A filter whose edges have been this many sigmas out for some frames is started again.
LOST_SIGMAS = 6.0
SIDEWAYS_RAD = 0.35
VEHICLE = [X, Y, Z, LENGTH, WIDTH, HEADING]
EDGES = np.eye(4)


class VehicleFilter:
    """Steps the 3D fields of a table of tracks."""

    fields = (
        ("mean", "f8", (2, SIZE)),
        ("covariance", "f8", (2, SIZE, SIZE)),
        ("misfit", "f8"),
        *vehicle_motion.FIELDS,
        *ground.FIELDS,
    )

    def __init__(self, static_platform: bool) -> None:
        self._static = static_platform
        self._ground = ground.Ground(static_platform)
        self._shake = np.outer((0, 1, 0, 1), (0, 1, 0, 1)) * SHAKE_RAD**2 * (not static_platform)
        # Numba compiles now, so that no frame waits for it.
        guess = first_guess(np.array([0, 0, 0.1, 0.1]), BROAD_FORM, np.eye(3), static_platform)
        outlines(guess[None], np.ones(1), np.eye(3))

    def predict(self, table: np.ndarray, step: Step) -> None:
        vehicle_motion.predict(table, step, self._static)

    def update(self, table: np.ndarray, seen: Sightings, step: Step) -> None:
        lens = step.camera.intrinsics
        assert lens
        turn = step.camera.base_from_optical[:3, :3].T.copy()
        edges = undistorted_edges(seen.boxes, lens)
        sizes = (edges[:, 2:] - edges[:, :2])[:, (0, 1, 0, 1)]
        variance = (seen.sigma_px / (lens.fx, lens.fy, lens.fx, lens.fy)) ** 2
        variance += (OUTLINE_NOISE * sizes) ** 2
        # Far outside its calibrated field, a lens's model folds boxes over.
        usable = (sizes > 1e-5).all(axis=1)
        old = table["located"][seen.rows] & (table["misfit"][seen.rows] <= LOST_SIGMAS)
        variance[old] *= max(INDEPENDENT_S / max(step.interval_s, 1e-3), 1)
        for index in np.flatnonzero(usable & ~old):
            guess = first_guess(
                edges[index], BROAD_FORM, turn, self._static, bool(seen.cut[index, ::2].any())
            )
            self._start(table[seen.rows[index]], guess, step.over_ground)
        indices = np.flatnonzero(usable)
        if step.over_ground:
            self._turn_to_course(table, seen.rows[indices], edges[indices], turn)
            vehicle_motion.notice_stops(table, seen.rows[indices])
        rows, modes = vehicle_motion.running(table, seen.rows[indices])
        index_of = np.zeros(len(table), np.intp)
        index_of[seen.rows] = np.arange(len(seen.rows))
        boxes, count = index_of[rows], len(indices)
        mean, covariance = table["mean"][rows, modes], table["covariance"][rows, modes]

        vehicles = np.ascontiguousarray(mean[:, VEHICLE])
        expected, slopes = outlines(vehicles, roof_share(mean[:, SCALE]), turn)
        observation = np.zeros((len(rows), 5, SIZE))
        observation[:, :4, VEHICLE], observation[:, 4, HEADING] = slopes, 1
        error, cut = edges[boxes] - expected, seen.cut[boxes]
        plain_noise = variance[boxes, None] * EDGES + self._shake
        spread = observation[:, :4] @ covariance @ observation[:, :4].swapaxes(1, 2) + plain_noise
        doubt, misfit = _doubt(error, spread, cut, seen.covered[boxes])
        table["misfit"][rows[:count]] += 0.3 * (misfit[:count] - table["misfit"][rows[:count]])
        if count < len(rows):
            fit = _log_likelihood(error, spread + IGNORED * cut[:, None] * EDGES)
            moving_fit = fit[np.searchsorted(indices, boxes[count:])]
            vehicle_motion.weigh_parked(table, rows[count:], fit[count:] - moving_fit)

        noise = np.zeros((len(rows), 5, 5))
        noise[:, :4, :4] = plain_noise + doubt[:, None] * EDGES
        turned, noise[:, 4, 4] = vehicle_motion.course(mean, covariance, step.over_ground)
        measured = np.column_stack([error, turned]) + (observation @ mean[..., None])[..., 0]
        table["mean"][rows, modes], table["covariance"][rows, modes] = update_each(
            mean, covariance, measured, noise, observation
        )
        self._ground.update(table, seen.rows[usable & ~seen.cut[:, 1::2].any(axis=1)], step)

    def places(self, table: np.ndarray, camera: Camera) -> Places:
        return in_metres(*blend(table), camera.base_from_optical[:3, 3])

    def _turn_to_course(
        self, table: np.ndarray, rows: np.ndarray, edges: np.ndarray, turn: np.ndarray
    ) -> None:
        """Start again where a vehicle seems to move sideways.

        One box fits a heading and its mirror image alike, and a filter cannot get from one to the
        other by small steps.
        """
        mean, covariance = table["mean"][rows, MOVING], table["covariance"][rows, MOVING]
        turned, variance = vehicle_motion.course(mean, covariance, over_ground=True)
        moves = table["parked_log_odds"][rows] <= vehicle_motion.NEVER
        for index in np.flatnonzero(moves & (turned**2 > SIDEWAYS_RAD**2 + 4 * variance)):
            track, velocity = table[rows[index]], mean[index, VELOCITY]
            heading_rad = mean[index, HEADING] + turned[index]
            guess = first_guess(
                edges[index], BROAD_FORM, turn, self._static, heading_rad=heading_rad
            )
            platform_velocity = track["platform_velocity"].copy()
            self._start(track, guess, over_ground=False)
            track["mean"][MOVING, VELOCITY], track["platform_velocity"] = (
                velocity,
                platform_velocity,
            )
            doubt = covariance[index, VELOCITY, VELOCITY] + 0.03 * (velocity @ velocity) * np.eye(2)
            track["covariance"][MOVING, VELOCITY, VELOCITY] = doubt

    def _start(self, track: np.void, vehicle: np.ndarray, over_ground: bool) -> None:
        mean, sigmas = np.zeros(SIZE), np.zeros(SIZE)
        mean[FORM], mean[VEHICLE] = BROAD_FORM, vehicle
        sigmas[[X, Y, Z]] = np.linalg.norm(vehicle[:3]) / 2
        sigmas[VELOCITY] = FIRST_SPEED_MPS * TYPICAL_SCALE
        sigmas[HEADING] = FIRST_HEADING_RAD[self._static]
        covariance = np.diag(sigmas**2)
        covariance[FORM, FORM] = BROAD_COVARIANCE
        track["mean"][:], track["covariance"][:] = mean, covariance
        track["covariance"][PARKED, VELOCITY, VELOCITY] = 0
        odds = vehicle_motion.FIRST_PARKED_LOG_ODDS if over_ground else vehicle_motion.NEVER
        track["parked_log_odds"], track["parked_limit"] = odds, vehicle_motion.PARKED_LIMIT
        track["platform_velocity"] = track["ground_weight"] = track["ground_precision"] = 0
        track["located"], track["misfit"] = True, 0


def _doubt(
    error: np.ndarray, spread: np.ndarray, cut: np.ndarray, covered: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the variance to add to each edge, and how many sigmas out each box is.

    A vehicle reaches at least to a cut edge, and probably past a covered one.
    """
    short, variance = error * OUTWARD < 0, spread.diagonal(0, 1, 2)
    sigmas = np.abs(error) / np.sqrt(variance)
    limit = np.where(covered & short, COVERED_SIGMAS, ROBUST_SIGMAS)
    doubt = variance * np.maximum((sigmas / limit) ** 2 - 1, 0)
    doubt[cut & short] = IGNORED
    return doubt, (sigmas * ~cut).max(axis=1)


def _log_likelihood(error: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return that of Student's t, less a constant."""
    chi2 = (error * np.linalg.solve(spread, error[..., None])[..., 0]).sum(axis=1)
    return -(np.linalg.slogdet(spread)[1] + (TAIL_DEGREES + 4) * np.log1p(chi2 / TAIL_DEGREES)) / 2
