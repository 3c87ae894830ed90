"""Pixel rates of the motion cue on `visible-drive`, against the boxes of moving vehicles.

Usage: python -m benchmarks.cues.motion DATA
"""

import csv
import sys
from pathlib import Path

import cv2
import numpy as np

from polar_vehicle_detection.geometry.camera import Camera, Intrinsics, Mount
from polar_vehicle_detection.hypotheses.motion import MotionCue, MotionSettings
from polar_vehicle_detection.stamped import Frame, Odometry

CALIBRATED = Camera(Intrinsics(None, 721.54, 721.54, 609.56, 172.85), Mount(xyz_m=(0, 0, 1.65)))
# The thesis gives neither number. This pair is best on the first half.
TUNED = MotionSettings(method="thesis", corner_threshold=30, disc_radius_px=9)
INTERVAL_NS = 100_000_000


def load(data, count=None):
    """Return the frames, their odometry, and each frame's (state, box) labels."""
    files = sorted((data / "visible-drive" / "frames").iterdir())[:count]
    frames = [Frame(n * INTERVAL_NS, cv2.imread(str(file), 0)) for n, file in enumerate(files)]
    optical_from_base = np.linalg.inv(CALIBRATED.base_from_optical)
    poses = np.loadtxt(data / "kitti" / "train" / "0005" / "poses.txt").reshape(-1, 3, 4)
    odometry = [
        Odometry(frame.stamp_ns, np.vstack([pose, (0, 0, 0, 1)]) @ optical_from_base)
        for frame, pose in zip(frames, poses, strict=False)
    ]
    labels = {}
    with (data / "visible-drive" / "truth.csv").open() as file:
        for row in csv.DictReader(file):
            box = [max(round(float(row[key])), 0) for key in ("x1", "y1", "x2", "y2")]
            labels.setdefault(int(row["frame"]), []).append((row["state"], box))
    return frames, odometry, labels


def count_pixels(mask, labels):
    """Return hits, vehicle pixels, false alarms and other pixels. Parked vehicles are other."""
    truth = np.zeros(mask.shape, np.uint8)
    for wanted, value in ("ignore", 2), ("moving", 1):
        for state, (x1, y1, x2, y2) in labels:
            if state == wanted:
                truth[y1:y2, x1:x2] = value
    vehicle, other = truth == 1, truth == 0
    return [np.count_nonzero(area) for area in (mask & vehicle, vehicle, mask & other, other)]


def rates(counts):
    hits, vehicle, false_alarms, other = np.sum(counts, axis=0)
    return hits / vehicle, false_alarms / other


def describe(counts):
    return "tpR {:.3f} fpR {:.4f}".format(*rates(counts))


def main(data):
    frames, odometry, labels = load(data)
    none = [None] * len(frames)
    for name, settings, camera, poses in (
        ("Algorithm 7.1", MotionSettings(method="thesis"), Camera(), none),
        ("Algorithm 7.1, tuned", TUNED, Camera(), none),
        ("default, uncalibrated", MotionSettings(), Camera(), none),
        ("default, calibrated", MotionSettings(), CALIBRATED, none),
        ("default, with odometry", MotionSettings(), CALIBRATED, odometry),
    ):
        cue, counts = MotionCue(settings), []
        for n, frame in enumerate(frames):
            mask = cue.process(frame, camera, poses[n]).mask()
            counts.append(count_pixels(mask, labels.get(n, [])))
        later = counts[len(counts) // 2 :]
        print(f"{name:24} whole: {describe(counts)}  second half: {describe(later)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
