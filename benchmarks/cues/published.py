"""The published cues at every threshold at once, and the search for their best thresholds.

A cue's output is kept as a level for each pixel: the pixel is marked at that threshold and below.
"""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from polar_vehicle_detection.geometry.registration.homography import register
from polar_vehicle_detection.hypotheses.foreground import ForegroundCue, ForegroundSettings
from polar_vehicle_detection.hypotheses.motion import MotionCue, MotionSettings
from polar_vehicle_detection.hypotheses.polar import thresholded_plane
from polar_vehicle_detection.hypotheses.thresholds import ThresholdSettings, excess
from polar_vehicle_detection.polarimetry.stage import StokesSettings, StokesStage
from polar_vehicle_detection.simulation.simulator import START_NS
from polar_vehicle_detection.stamped import NS_PER_S, Frame

# Level k means a threshold of SIGMAS[k - 1], or a disc of RADII_PX[k - 1].
SIGMAS = np.round(np.r_[-2, -1.5, np.arange(-1, 2, 0.1), np.arange(2, 4, 0.25), 4:9, 10, 14], 2)
RADII_PX = np.array([120, 90, 70, 50, 40, 30, 25, 20, 15, 10, 7, 5, 3, 2])
TOLERANCES_PX = (0.25, 1.0, 3.0)
METHODS = ("local", "global")
SHAPE = (len(SIGMAS) + 1, len(SIGMAS) + 1, len(RADII_PX) + 1)


def movement(clip, motion, foreground, stokes_stage):
    """Yield, for each LWIR frame, the newest movement cue and its registration, as a rig would."""
    cameras, settings = clip.simulator.cameras, clip.simulator.settings
    if clip.static:
        cue = ForegroundCue(foreground)
        for frame in clip.lwir:
            yield cue.process(Frame(frame.stamp_ns, stokes_stage.process(frame).i)), None
        return
    cue, waiting = MotionCue(motion), list(clip.visible)
    onto = register(cameras["visible"], settings.visible_size, cameras["lwir"], settings.size)
    for frame in clip.lwir:
        while waiting and waiting[0].stamp_ns <= frame.stamp_ns:
            visible = waiting.pop(0)
            odometry = clip.simulator.odometry((visible.stamp_ns - START_NS) / NS_PER_S)
            newest = cue.process(visible, cameras["visible"], odometry)
        yield newest, onto


def _threshold_levels(plane, method):
    above = excess(plane, ThresholdSettings(method=method, threshold_sigma=0))
    twentieths = np.floor(above * (20 / above.std())).clip(-50, 300).astype(np.int16) + 50
    return np.digitize(np.arange(-50, 301) / 20 + 1e-6, SIGMAS).astype(np.uint8)[twentieths]


def _movement_levels(hypothesis, onto, size):
    marks = hypothesis.mask()
    if onto is None:  # the foreground has no radius
        return marks * np.uint8(len(RADII_PX))
    # The marks are discs of radius 1.
    distance_px = 1 + cv2.distanceTransform((~marks).view(np.uint8), cv2.DIST_L2, 5)
    return onto.warp(np.digitize(distance_px, RADII_PX, right=True).astype(np.uint8), size)[0]


def levels(clip, tolerances_px=TOLERANCES_PX):
    """Yield each scored frame's boxes and its levels, by (cue, method or tolerance)."""
    scene = clip.simulator.settings
    stage = StokesStage(StokesSettings(method="thesis"), scene.layout)
    moved = {}
    for tolerance_px in tolerances_px:
        motion = MotionSettings(
            method="thesis", epipolar_tolerance_px=tolerance_px, disc_radius_px=1
        )
        if clip.static and moved:
            moved[tolerance_px] = next(iter(moved.values()))
        else:
            moved[tolerance_px] = list(
                movement(clip, motion, ForegroundSettings(method="paper"), stage)
            )
    for index, frame, boxes, _ in clip.scored():
        stokes = stage.process(frame)
        planes = {"polar": thresholded_plane(stokes, "q"), "thermal": stokes.i}
        found = {(cue, m): _threshold_levels(planes[cue], m) for cue, m in product(planes, METHODS)}
        for tolerance_px, each in moved.items():
            found["movement", tolerance_px] = _movement_levels(*each[index], scene.size)
        yield boxes, found


@dataclass(frozen=True)
class Tuned:
    """A row of Table 7.1 with its thresholds."""

    cues: tuple[str, ...]
    votes: int
    method: str
    tolerance_px: float
    thresholds: dict[str, int]

    def marks(self, found):
        keys = {
            cue: (cue, self.tolerance_px if cue == "movement" else self.method) for cue in self.cues
        }
        votes = sum(
            (found[key] >= self.thresholds[cue]).view(np.uint8) for cue, key in keys.items()
        )
        return votes >= self.votes

    def __str__(self):
        return ", ".join(
            f"radius {RADII_PX[level - 1]} px, tolerance {self.tolerance_px:g} px"
            if cue == "movement"
            else f"{cue} {SIGMAS[level - 1] + 0:g} sigma"
            for cue, level in self.thresholds.items()
            if cue in self.cues
        )


class Tuner:
    """Joint histograms of the three cues' levels, which give the rates of any vote exactly."""

    def __init__(self):
        self._counts = {key: np.zeros((2, *SHAPE)) for key in product(METHODS, TOLERANCES_PX)}

    def add(self, boxes, found):
        truth = np.zeros(found["thermal", "local"].shape, np.uint8)
        for x1, y1, x2, y2 in boxes.astype(int):
            truth[y1:y2, x1:x2] = 1
        for (method, tolerance_px), counts in self._counts.items():
            maps = (
                truth,
                found["polar", method],
                found["thermal", method],
                found["movement", tolerance_px],
            )
            cells = np.ravel_multi_index([each[::3, ::3].ravel() for each in maps], counts.shape)
            counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)

    def best(self, cues, votes, method, max_false_rate=None):
        """Return the thresholds of least metric (7.13), or of most hits within a false rate."""
        options = []
        for tolerance_px in TOLERANCES_PX:
            false_rate, true_rate = self._rates(self._counts[method, tolerance_px], cues, votes)
            if max_false_rate is None:
                cost = np.hypot(false_rate, 1 - true_rate)
            else:
                cost = np.where(false_rate <= max_false_rate, -true_rate, false_rate)
            best = np.add(np.unravel_index(cost.argmin(), cost.shape), 1)
            thresholds = dict(zip(("polar", "thermal", "movement"), best.tolist(), strict=True))
            options.append((cost.min(), Tuned(cues, votes, method, tolerance_px, thresholds)))
        return min(options, key=lambda option: option[0])[1]

    @staticmethod
    def _rates(counts, cues, votes):
        """Return the false and true rates at every triple of thresholds from level 1 up."""
        shares = counts / counts.sum(axis=(1, 2, 3), keepdims=True)
        rates = 0
        for agree in product((False, True), repeat=3):
            names = ("polar", "thermal", "movement")
            if sum(yes and name in cues for yes, name in zip(agree, names, strict=True)) >= votes:
                part = shares
                for axis, yes in enumerate(agree, 1):
                    below = np.delete(part.cumsum(axis), -1, axis)
                    part = part.sum(axis, keepdims=True) - below if yes else below
                rates = rates + part
        return rates
