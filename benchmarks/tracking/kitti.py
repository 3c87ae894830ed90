"""Identities, range and velocity on KITTI, from the RRC detector's boxes.

python -m benchmarks.tracking.kitti DATA [train|test]
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.tracking.common import PAPER, as_table, run
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation.matching import matched
from polar_vehicle_detection.evaluation.position import position_errors, with_velocities
from polar_vehicle_detection.evaluation.tracking import kitti_scores
from polar_vehicle_detection.geometry.camera import Camera, Intrinsics, Mount
from polar_vehicle_detection.io.labels import read_labels
from polar_vehicle_detection.io.tables.boxes import BoxTable
from polar_vehicle_detection.io.tables.poses import Poses
from polar_vehicle_detection.io.tables.results import read_detections
from polar_vehicle_detection.tracking.mount_estimation import estimate_mount
from polar_vehicle_detection.tracking.offline import smooth
from polar_vehicle_detection.tracking.settings import TrackerSettings

RATE_HZ = 10
MOUNT = Mount(xyz_m=(0, 0, 1.65))
MAX_RANGE_M = 60
# KITTI's frame sizes, by the focal length of each day's calibration.
SIZES = {721: (1242, 375), 707: (1224, 370), 718: (1241, 376)}


@dataclass
class Drive:
    frames: list
    camera: Camera
    poses: Poses
    truth: BoxTable
    cars: BoxTable  # untruncated, with their velocities over the ground


def load(folder):
    line = next(row for row in (folder / "calib.txt").read_text().split("\n") if row[:2] == "P2")
    p2 = np.array(line.split()[1:], float).reshape(3, 4)
    lens = Intrinsics(SIZES[int(p2[0, 0])], p2[0, 0], p2[1, 1], p2[0, 2], p2[1, 2])
    camera = Camera(lens, MOUNT)
    optical = np.tile(np.eye(4), (len(rows := np.loadtxt(folder / "poses.txt")), 1, 1))
    optical[:, :3] = rows.reshape(-1, 3, 4)
    base = camera.base_from_optical @ optical @ np.linalg.inv(camera.base_from_optical)
    stamps_ns = [frame * 10**9 // RATE_HZ for frame in range(len(base))]
    poses = Poses(stamps_ns, base[:, :3, 3], Rotation.from_matrix(base[:, :3, :3]))
    truth = read_labels(folder / "labels.txt").table
    cars = truth[truth.names == "car"]
    cars.position_m[:, 2] += MOUNT.xyz_m[2]
    cars = with_velocities(cars, cars.frames / RATE_HZ, poses)
    frames = list(read_detections(folder / "detections.txt", RATE_HZ))
    return Drive(frames, camera, poses, truth, cars[~cars.ignored])


def score(drives, settings, with_poses, smoothed=False):
    tables = []
    for drive in drives:
        results = run(
            settings, False, drive.frames, drive.camera, drive.poses if with_poses else None
        )
        tables.append(as_table(drive.frames, smooth(results) if smoothed else results))
    identities = kitti_scores([(d.truth, t) for d, t in zip(drives, tables, strict=True)])
    pairs = [(d.cars, t) for d, t in zip(drives, tables, strict=True)]
    return identities, position_errors(pairs, max_range_m=MAX_RANGE_M), tables


def detected_cars(drive):
    boxes = BoxTable.of(
        [frame for frame, found in drive.frames for _ in found.boxes],
        np.concatenate([found.boxes for _, found in drive.frames]),
    )
    found, _ = matched([(drive.cars, boxes)], 0.5)
    return int((np.hypot(*found.position_m[:, :2].T) <= MAX_RANGE_M).sum())


def describe(identities, errors, detected):
    summary = errors.summary()
    speeds = [
        part.get("median_velocity_error_mps", np.nan) for part in summary["by_motion"].values()
    ]
    return (
        f"HOTA {100 * identities.hota:.2f} (DetA {100 * identities.detection_accuracy:.1f}, "
        f"{identities.id_switches} switches), forward error {summary['forward_error_m']:.3f} m "
        f"(bias {summary['range_bias_m']:+.2f}), within 5 m {summary['within_5_m']:.1%}, "
        f"inside 95% {summary['range_uncertainty']['inside_95']:.1%}, "
        f"velocity parked {speeds[0]:.2f} moving {speeds[-1]:.2f} m/s, "
        f"scored {summary['boxes'] / detected:.1%}"
    )


def main(data, split="test"):
    drives = [load(folder) for folder in sorted((Path(data) / "kitti" / split).iterdir())]
    detected = sum(map(detected_cars, drives))
    for name, settings, with_poses, smoothed in [
        ("defaults, with poses", {}, True, False),
        ("defaults, no poses", {}, False, False),
        ("smoothed, with poses", {}, True, True),
        ("paper, with poses", PAPER, True, False),
    ]:
        identities, errors, _ = score(drives, TrackerSettings(**settings), with_poses, smoothed)
        print(f"{name}: {describe(identities, errors, detected)}")
    for drive in drives:
        results = run(TrackerSettings(), False, drive.frames, Camera())
        try:
            print(estimate_mount(results, drive.camera.intrinsics, static_platform=False))
        except InputError as error:
            print(error)


if __name__ == "__main__":
    main(*sys.argv[1:])
