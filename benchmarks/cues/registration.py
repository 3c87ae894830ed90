"""Registration error on a real thermal and visible pair, after known warps.

Usage: python -m benchmarks.cues.registration DATA
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from polar_vehicle_detection.geometry.registration.edges import align_edges
from polar_vehicle_detection.geometry.registration.fit import (
    fit_points,
    fit_points_and_edges,
    residuals_px,
)
from polar_vehicle_detection.geometry.registration.homography import apply_homography, cell_centres

SIZE, WARPED_SIZE = (640, 480), (800, 600)
TRIALS = 10


def measure(data, click_sigma_px):
    videos = [
        cv2.VideoCapture(str(data / "thermal-clips" / f"pair-{band}.mp4"))
        for band in ("thermal", "visible")
    ]
    truth = cell_centres((16, 12), SIZE)
    corners = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)])
    errors = []
    for trial in range(TRIALS):
        for video in videos:
            video.set(cv2.CAP_PROP_POS_FRAMES, 20 * trial)
        thermal, visible = (cv2.cvtColor(each.read()[1], cv2.COLOR_BGR2GRAY) for each in videos)
        rng = np.random.default_rng(trial)
        moved = corners * WARPED_SIZE + rng.uniform(-40, 40, (4, 2))
        warp = cv2.getPerspectiveTransform(np.float32(corners * SIZE), np.float32(moved))
        points = rng.uniform((60, 40), (580, 440), (12, 2))
        source = apply_homography(warp, points) + rng.normal(0, click_sigma_px, points.shape)
        primary = points + rng.normal(0, click_sigma_px, points.shape)
        source[:2] += 80

        by_points, used = fit_points(source, primary, SIZE)
        edges = align_edges(cv2.warpPerspective(visible, warp, WARPED_SIZE), thermal, by_points)
        by_both = fit_points_and_edges(source[used], primary[used], edges, SIZE)
        fits = (by_points, by_points if by_both is None else by_both)
        errors.append([residuals_px(fit, apply_homography(warp, truth), truth) for fit in fits])
    for name, error in zip(("points", "points and edges"), np.swapaxes(errors, 0, 1), strict=True):
        print(
            f"{name}: mean {error.mean():.2f} px, worst trial's mean {error.mean(axis=1).max():.2f}"
            f" px, mean of the trials' worst points {error.max(axis=1).mean():.2f} px"
        )


if __name__ == "__main__":
    for sigma_px in (1.0, 2.5):
        print(f"Points picked to {sigma_px} px in each picture:")
        measure(Path(sys.argv[1]), sigma_px)
