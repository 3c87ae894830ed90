"""What a still world would look like from the moving camera, and how each point departs from it."""

from dataclasses import dataclass

import numpy as np

from polar_vehicle_detection.compiled.jit import kernel
from polar_vehicle_detection.hypotheses.motion.ego import fit_motion

# A camera only turns if this share of the points needs nothing more.
TURNING_SHARE = 0.7
MIN_FITTING_SHARE = 0.35  # with fewer inliers, the fit may be to a vehicle
STILL_PX = 0.4  # four times the error of a perfect match
STILL_RAD = 0.001
SIDEWAYS_COSINE = 0.85  # no road vehicle travels over 30 degrees off its axis
# Roads are not flat: the ground may be this much lower than the plane, and slope away by this.
GROUND_DEPTH_RATIO = 1.5
GROUND_SLOPE = 0.015
MIN_ROAD_DEPRESSION = 0.04  # nearer the horizon, the road barely flows
MIN_ROAD_POINTS = 8


@dataclass(frozen=True)
class EgoMotion:
    """One step of the camera, in its optical frame at the step's end."""

    rotation: np.ndarray  # now from before
    heading: np.ndarray  # unit
    travels: bool


@dataclass(frozen=True)
class Parallax:
    """Each point's flow once the turn is taken out, in units of the focal length."""

    flow: np.ndarray  # (N, 2), from before to now
    across: np.ndarray  # its part across the epipolar line
    along: np.ndarray  # and along it, positive for a still point
    variance: np.ndarray  # (N, 2), of across and along
    epipole_distance: np.ndarray  # the flow for each unit of inverse depth
    heading_z: float

    def inverse_depth(self) -> np.ndarray:
        """Return |t| / Z: the step's length over the depth that a still point would have."""
        return self.along / np.maximum(self.epipole_distance - self.along * self.heading_z, 1e-3)

    def along_at(self, inverse_depth: np.ndarray) -> np.ndarray:
        return (
            self.epipole_distance
            * inverse_depth
            / np.maximum(1 + inverse_depth * self.heading_z, 0.2)
        )


def turn(rays: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    turned = rays @ rotation.T
    return turned / np.maximum(turned[:, 2:], 1e-3)


def estimate_ego_motion(
    before: np.ndarray,
    after: np.ndarray,
    covariances: np.ndarray,
    expected: EgoMotion,
    forward: np.ndarray,
) -> EgoMotion | None:
    """Return the motion that most points share, or None if there is none."""

    def fit(rotation: np.ndarray, heading: np.ndarray, travels: bool = True) -> tuple:
        return fit_motion(before, after, covariances, rotation, heading, travels)

    turned, _, turning_share = fit(expected.rotation, expected.heading, travels=False)
    if turning_share > TURNING_SHARE:
        return EgoMotion(turned, expected.heading, False)
    best = fit(expected.rotation, expected.heading)
    if best[2] < TURNING_SHARE or not expected.travels:
        # An uncalibrated camera may look any way, so the flow's own direction is a start too.
        flow = np.append(np.median(before - after, axis=0)[:2], 1e-9)
        for start in (turned, forward), (np.eye(3), flow / np.linalg.norm(flow)):
            other = fit(*start)
            best = other if other[2] > best[2] + 0.03 else best
    rotation, heading, share = best
    if share < MIN_FITTING_SHARE:
        return None
    outward = np.sum((turn(before, rotation) - after) * (heading - after * heading[2]), axis=1)
    return EgoMotion(rotation, heading if np.median(outward) >= 0 else -heading, True)


def stands_still(
    places: np.ndarray, flows: np.ndarray, motion: EgoMotion | None, forward: np.ndarray
) -> bool:
    """Tell whether the camera is at rest, though most points may say otherwise.

    A bus that crosses close by looks like a turn, or like travel sideways, except that the ground
    beneath it and the scenery around it stay put. So does a bonnet, but not with travel sideways.
    """
    if motion is not None and motion.travels and abs(motion.heading @ forward) > SIDEWAYS_COSINE:
        return False
    if (
        motion is not None
        and not motion.travels
        and np.abs(motion.rotation - np.eye(3)).max() < STILL_RAD
    ):
        return False  # the fit has found as much, and more exactly
    put = np.hypot(*flows.T) < STILL_PX
    lowest = np.argsort(places[:, 1], kind="stable")[-len(places) // 10 :]
    return bool(put.mean() > 0.3 and put[lowest].mean() > 0.2)


def parallax_of(
    before: np.ndarray, after: np.ndarray, covariances: np.ndarray, motion: EgoMotion
) -> Parallax:
    flow = (after - turn(before, motion.rotation))[:, :2]
    outward = after[:, :2] * motion.heading[2] - motion.heading[:2]
    epipole_distance = np.hypot(*outward.T) + 1e-9
    (x, y), (xx, xy, yy) = outward.T / epipole_distance, covariances.T
    along_variance = x * x * xx + 2 * x * y * xy + y * y * yy
    variance = np.column_stack([xx + yy - along_variance, along_variance])
    across, along = flow[:, 1] * x - flow[:, 0] * y, flow[:, 0] * x + flow[:, 1] * y
    return Parallax(flow, across, along, variance, epipole_distance, float(motion.heading[2]))


def road_step(
    parallax: Parallax, depressions: np.ndarray, usable: np.ndarray, travels: bool
) -> float | None:
    """Return the step's length in camera heights, or None if too little ground is seen.

    A ray b has the depression down . b, and meets the road at an inverse depth of step times
    that. Whatever stands on the road is nearer,
    so the road is the lowest value that many points share.
    """
    usable = (
        usable
        & (depressions > MIN_ROAD_DEPRESSION)
        & (parallax.epipole_distance > MIN_ROAD_DEPRESSION)
    )
    if travels:
        # Dirt, reflections and compression keep their place in the picture, and are not road.
        usable &= parallax.along > 4 * (np.sqrt(parallax.variance[:, 1]) + np.abs(parallax.across))
    if usable.sum() < MIN_ROAD_POINTS:
        return None
    steps = np.sort(parallax.inverse_depth()[usable] / depressions[usable])
    steps = steps[: len(steps) * 2 // 3]
    span = len(steps) // 3
    densest = np.argmin(steps[span:] - steps[:-span])
    return float(steps[densest + span // 2])


def residuals(parallax: Parallax, depressions: np.ndarray, step: float | None) -> np.ndarray:
    """Return (N, 3) flows that no still point could have; the last two count only if positive.

    They are: across the epipolar line; short of the farthest possible point, which lies on the
    ground or at infinity; and beyond the nearest, about a camera height away.
    """
    farthest = (step or 0) * np.maximum(depressions - GROUND_SLOPE, 0) / GROUND_DEPTH_RATIO
    nearest = max(1.5 * abs(step or 0), 8 * float(np.median(np.abs(parallax.inverse_depth()))))
    low = parallax.along_at(farthest if (step or 0) >= 0 else np.full(len(depressions), -nearest))
    high = parallax.along_at(np.maximum(nearest, 2 * farthest))
    return np.column_stack([parallax.across, low - parallax.along, parallax.along - high])


@kernel
def hover_votes(
    bearings: np.ndarray,
    depressions: np.ndarray,
    feet: np.ndarray,
    sigmas: np.ndarray,
    reach: float,
) -> np.ndarray:
    """Return +1 for each point with road showing beneath it, -1 if it is held up, else 0.

    An oncoming vehicle flows like a still one that is nearer and smaller, and so seems to hover.
    A point's foot is the depression at which it would meet the road if it were still. If it stands
    there, all that lies between the two is as near as it is. Points come sorted by bearing.
    """
    votes = np.zeros(len(feet))
    first = last = 0
    for n in range(len(feet)):
        while first < n and bearings[first] < bearings[n] - reach:
            first += 1
        while last < len(feet) and bearings[last] < bearings[n] + reach:
            last += 1
        foot = feet[n]
        if foot < 4 * sigmas[n] or depressions[n] < -0.1 * foot or depressions[n] > 0.7 * foot:
            continue
        lowest = depressions[n]
        for m in range(first, last):
            as_near = abs(feet[m] - foot) < 0.12 * foot + sigmas[m]
            if as_near and depressions[m] < 0.85 * min(foot, feet[m]):
                lowest = max(lowest, depressions[m])
        if lowest > 0.72 * foot:
            votes[n] = -1
            continue
        for m in range(first, last):
            on_road = abs(feet[m] - depressions[m]) < 0.3 * depressions[m]
            if on_road and depressions[m] > lowest and feet[m] + 2 * sigmas[m] < 0.8 * foot:
                votes[n] = 1
    return votes
