"""The default 3D filter: an extended Kalman filter on a box's four edges.

Each track has two: one for a vehicle that moves, and one for a vehicle that is parked. From a
moving platform the second finds range by parallax. Their likelihoods decide between them.
"""

import math

import numpy as np

from polar_vehicle_detection.compiled import kalman
from polar_vehicle_detection.compiled.jit import exact_kernel, exact_part
from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.geometry.range import undistorted_edges
from polar_vehicle_detection.tracking import ground
from polar_vehicle_detection.tracking.edges import OUTWARD
from polar_vehicle_detection.tracking.filters.vehicle import motion as vehicle_motion
from polar_vehicle_detection.tracking.filters.vehicle.outline import first_guess, outline
from polar_vehicle_detection.tracking.filters.vehicle.sizes import (
    BROAD_COVARIANCE,
    BROAD_SIZE,
    roof_share,
)
from polar_vehicle_detection.tracking.filters.vehicle.state import (
    HEADING,
    LENGTH,
    MOVING,
    NEVER,
    PARKED,
    SCALE,
    SIZE,
    STATES,
    TYPICAL_SCALE,
    VELOCITY,
    WIDTH,
    X,
    Y,
    Z,
    modes_in_use,
    places,
)
from polar_vehicle_detection.tracking.life import INDEPENDENT_S
from polar_vehicle_detection.tracking.step import Places, Sightings, Step

FIELDS = [
    ("mean", "f8", (2, STATES)),
    ("covariance", "f8", (2, STATES, STATES)),
    ("residual", "f8"),
    *vehicle_motion.FIELDS,
    *ground.FIELDS,
]
FIRST_SPEED_MPS = 12.0  # one sigma: town traffic
FIRST_HEADING_RAD = {False: 0.15, True: 0.3}  # by whether the platform is static
SHAKE_RAD = 0.002  # a car's pitching from one frame to the next
OUTLINE_NOISE = 0.015  # as a share of the box
# An edge further out than this counts for less; sooner, if a nearer vehicle may be hiding it.
ROBUST_SIGMAS = 2.0
COVERED_SIGMAS = 0.7
IGNORED = 1e3  # a variance far wider than any picture
TAIL_DEGREES = 8
# A filter whose edges have been this many sigmas out for some frames is started again.
LOST_SIGMAS = 6.0
SIDEWAYS_RAD = 0.35  # no road vehicle slips by more
# What a track needs before its box can be used.
SKIP, NOTHING, START, TURN = range(4)
VEHICLE = np.array([X, Y, Z, LENGTH, WIDTH, HEADING])


class VehicleFilter:
    """Steps the 3D fields of a table of tracks."""

    def __init__(self, static_platform: bool) -> None:
        self._static = static_platform
        self._ground = ground.Ground(static_platform)
        self._shake = SHAKE_RAD**2 * (not static_platform)

    def predict(self, table: np.ndarray, step: Step) -> None:
        vehicle_motion.predict(table, step, self._static)

    def update(self, table: np.ndarray, seen: Sightings, step: Step) -> None:
        lens = step.camera.intrinsics
        assert lens
        rotation = step.camera.base_from_optical[:3, :3].T.copy()
        edges = np.ascontiguousarray(undistorted_edges(seen.boxes, lens))
        focal = np.array([lens.fx, lens.fy], float)
        # Frames that come close together share their mistakes.
        repeats = max(INDEPENDENT_S / max(step.interval_s, 1e-3), 1.0)
        variance, needs = _prepare(table, seen, edges, focal, repeats)
        for index in (needs >= START).nonzero()[0].tolist():
            track = table[seen.rows[index]]
            if needs[index] == START:
                cut = bool(seen.cut[index, ::2].any())
                guess = first_guess(edges[index], BROAD_SIZE, rotation, self._static, cut)
                self._start(track, guess, step.over_ground)
            elif step.over_ground:
                self._turn_to_course(track, edges[index], rotation)
        usable = needs != SKIP
        _correct(table, seen, edges, variance, usable, rotation, self._shake, step.over_ground)
        self._ground.update(table, seen.rows[usable & ~(seen.cut[:, 1] | seen.cut[:, 3])], step)

    def places(self, table: np.ndarray, camera: Camera, box_noise: float) -> Places:
        return places(table, camera.base_from_optical[:3, 3].copy(), box_noise)

    def _turn_to_course(self, track: np.void, edges: np.ndarray, rotation: np.ndarray) -> None:
        """Start again where a vehicle seems to move sideways.

        One box fits a heading and its mirror image alike, and a filter cannot get from one to the
        other by small steps.
        """
        mean, covariance = track["mean"][MOVING].copy(), track["covariance"][MOVING].copy()
        heading_rad = mean[HEADING] + vehicle_motion.course(mean, covariance, over_ground=True)[0]
        guess = first_guess(edges, BROAD_SIZE, rotation, self._static, heading_rad=heading_rad)
        velocity, platform_velocity = mean[VELOCITY], track["platform_velocity"].copy()
        self._start(track, guess, over_ground=False)
        track["mean"][MOVING, VELOCITY], track["platform_velocity"] = velocity, platform_velocity
        variance = covariance[VELOCITY, VELOCITY] + 0.03 * (velocity @ velocity) * np.eye(2)
        track["covariance"][MOVING, VELOCITY, VELOCITY] = variance

    def _start(self, track: np.void, vehicle: np.ndarray, over_ground: bool) -> None:
        mean, sigmas = np.zeros(STATES), np.zeros(STATES)
        mean[SIZE], mean[VEHICLE] = BROAD_SIZE, vehicle
        sigmas[[X, Y, Z]] = np.linalg.norm(vehicle[:3]) / 2
        sigmas[VELOCITY] = FIRST_SPEED_MPS * TYPICAL_SCALE
        sigmas[HEADING] = FIRST_HEADING_RAD[self._static]
        covariance = np.diag(sigmas**2)
        covariance[SIZE, SIZE] = BROAD_COVARIANCE
        track["mean"][:], track["covariance"][:] = mean, covariance
        track["covariance"][PARKED, VELOCITY, VELOCITY] = 0
        odds = vehicle_motion.FIRST_PARKED_LOG_ODDS if over_ground else NEVER
        track["parked_log_odds"], track["parked_limit"] = odds, vehicle_motion.PARKED_LIMIT
        track["platform_velocity"] = track["ground_weight"] = track["ground_precision"] = 0
        track["located"], track["residual"] = True, 0


@exact_kernel
def _prepare(
    table: np.ndarray, seen: Sightings, edges: np.ndarray, focal: np.ndarray, repeats: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each edge's variance, and what each track needs."""
    rows, variance, needs = seen.rows, np.zeros(edges.shape), np.zeros(len(edges))
    for n in range(len(rows)):
        track, extent = table[rows[n]], (edges[n, 2] - edges[n, 0], edges[n, 3] - edges[n, 1])
        old = track["located"] and track["residual"] <= LOST_SIGMAS
        for k in range(4):
            plain = (seen.sigma_px[n, k] / focal[k % 2]) ** 2 + (OUTLINE_NOISE * extent[k % 2]) ** 2
            variance[n, k] = plain * repeats if old else plain
        needs[n] = NOTHING if old else START
        if old and modes_in_use(track) == 1:
            mean, covariance = track["mean"][MOVING], track["covariance"][MOVING]
            turned, course_variance = vehicle_motion.course(mean, covariance, old)
            if turned**2 > SIDEWAYS_RAD**2 + 4 * course_variance:
                needs[n] = TURN
        # Far outside its calibrated field, a lens's model folds boxes over.
        if not (extent[0] > 1e-5 and extent[1] > 1e-5):
            needs[n] = SKIP
    return variance, needs


@exact_kernel
def _correct(
    table: np.ndarray,
    seen: Sightings,
    edges: np.ndarray,
    variance: np.ndarray,
    usable: np.ndarray,
    rotation: np.ndarray,
    shake: float,
    over_ground: bool,
) -> None:
    """Update each track's filters by its box's four edges and by its course, and weigh them."""
    vehicle, expected, jacobian = np.zeros(6), np.zeros(4), np.zeros((4, 6))
    observation, innovation, fits = np.zeros((5, STATES)), np.zeros(5), np.zeros(2)
    observation[4, HEADING] = 1
    for n in range(len(edges)):
        track, cut = table[seen.rows[n]], seen.cut[n]
        if usable[n] and over_ground and modes_in_use(track) == 1:
            vehicle_motion.notice_stop(track)
        modes = modes_in_use(track) * usable[n]
        for mode in range(modes):
            mean, covariance = track["mean"][mode], track["covariance"][mode]
            for k in range(6):
                vehicle[k] = mean[VEHICLE[k]]
            outline(vehicle, roof_share(mean[SCALE]), rotation, expected, jacobian)
            noise, predicted = np.zeros((5, 5)), np.zeros((4, 4))  # R, and S = H P H' + R
            for i in range(4):
                innovation[i] = edges[n, i] - expected[i]
                for k in range(6):
                    observation[i, VEHICLE[k]] = jacobian[i, k]
                for j in range(4):
                    own = variance[n, i] if i == j else 0.0
                    noise[i, j] = predicted[i, j] = own + shake * (i % 2) * (j % 2)
            kalman.add_transformed(predicted, observation, covariance)
            residual = _weaken_outliers(noise, innovation, predicted, cut, seen.covered[n])
            if mode == MOVING:
                track["residual"] += 0.3 * (residual - track["residual"])
            if modes == 2:
                fits[mode] = _log_likelihood(innovation, predicted, cut)
            innovation[4], noise[4, 4] = vehicle_motion.course(mean, covariance, over_ground)
            kalman.update(mean, covariance, innovation, noise, observation)
        if modes == 2:
            vehicle_motion.weigh_parked(track, fits[PARKED] - fits[MOVING])


@exact_part
def _weaken_outliers(
    noise: np.ndarray, innovation: np.ndarray, s: np.ndarray, cut: np.ndarray, covered: np.ndarray
) -> float:
    """Add to the noise of edges that are far out, and return how many sigmas out the box is.

    A vehicle reaches at least to a cut edge, and probably past a covered one.
    """
    residual = 0.0
    for k in range(4):
        short, sigmas = innovation[k] * OUTWARD[k] < 0, abs(innovation[k]) / math.sqrt(s[k, k])
        limit = COVERED_SIGMAS if covered[k] and short else ROBUST_SIGMAS
        extra = s[k, k] * max((sigmas / limit) ** 2 - 1, 0.0)
        noise[k, k] += IGNORED if cut[k] and short else extra
        residual = max(residual, 0.0 if cut[k] else sigmas)
    return residual


@exact_part
def _log_likelihood(innovation: np.ndarray, s: np.ndarray, cut: np.ndarray) -> float:
    """Return that of Student's t for the uncut edges, less a constant. S is overwritten."""
    white, chi2 = np.zeros(4), 0.0
    for k in range(4):
        white[k] = innovation[k]
        s[k, k] += IGNORED * cut[k]
    log_determinant = kalman.whiten(s, np.zeros((4, 0)), white)
    for k in range(4):
        chi2 += white[k] * white[k]
    return -(log_determinant + (TAIL_DEGREES + 4) * math.log1p(chi2 / TAIL_DEGREES)) / 2
