"""From each pixel's evidence to whole regions."""

import cv2
import numpy as np

from polar_vehicle_detection.compiled.jit import kernel
from polar_vehicle_detection.stamped import MARKED

MIN_AREA_PX = 16  # smaller regions are noise, or too small to classify
# A refined region spreads over weak evidence, but needs some that is strong.
WEAK, STRONG = 0.6 * MARKED, 1.2 * MARKED
LEAST_CONFIDENCE = 160  # a region stays marked when fusion resamples it
EDGE_RATIO = 1.5  # an edge belongs to the picture in which it is this much stronger
STILL_SHARE = 0.1  # of its contrast: a region that changes less between updates keeps still
SQUARE_3, SQUARE_5 = np.ones((3, 3), np.uint8), np.ones((5, 5), np.uint8)


def plain_regions(evidence: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the thresholded evidence, opened and closed, and the outlines of its regions."""
    marks = cv2.threshold(evidence, MARKED - 1, 255, cv2.THRESH_BINARY)[1]
    marks = cv2.morphologyEx(marks, cv2.MORPH_OPEN, SQUARE_3)
    marks = cv2.morphologyEx(marks, cv2.MORPH_CLOSE, SQUARE_3)
    return marks, list(cv2.findContours(marks, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])


def whole_regions(evidence: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Return the outline and confidence of each region, grown by hysteresis and closed."""
    evidence = cv2.GaussianBlur(evidence, (5, 5), 0)
    marks = cv2.threshold(evidence, WEAK, 255, cv2.THRESH_BINARY)[1]
    marks = cv2.morphologyEx(marks, cv2.MORPH_CLOSE, SQUARE_5)
    regions = []
    for outline in cv2.findContours(marks, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        window = np.s_[y : y + height, x : x + width]
        if width * height >= MIN_AREA_PX and cv2.norm(evidence[window], cv2.NORM_INF) >= STRONG:
            mean = cv2.mean(evidence[window], marks[window])[0]
            regions.append((outline, max(mean, LEAST_CONFIDENCE)))
    return regions


def boxes_of(outlines: list[np.ndarray]) -> np.ndarray:
    rectangles = map(cv2.boundingRect, outlines)
    return np.array([(x, y, x + w, y + h) for x, y, w, h in rectangles], float).reshape(-1, 4)


@kernel
def is_ghost(
    outline: np.ndarray,
    pixels: np.ndarray,
    background: np.ndarray,
    recent: np.ndarray,
    noise: float,
) -> bool:
    """Tell whether a region is only a change in the background, such as the place a car has left.

    Each point of the outline votes on whether the edge of the difference is in the frame or in
    the background. A region that keeps still must show its edge in the frame to be kept.
    """
    height, width = pixels.shape
    reach = min(2 + len(outline) // 100, 6)
    arrived = left = inner = 0
    difference = change = 0.0
    for n in range(len(outline)):
        x, y = outline[n, 0], outline[n, 1]
        difference += abs(pixels[y, x] - background[y, x])
        change += abs(pixels[y, x] - recent[y, x])
        if not (0 < x < width - 1 and 0 < y < height - 1):
            continue
        x1, x2 = max(x - reach, 0), min(x + reach, width - 1)
        y1, y2 = max(y - reach, 0), min(y + reach, height - 1)
        now = complex(pixels[y, x2] - pixels[y, x1], pixels[y2, x] - pixels[y1, x])
        then = complex(background[y, x2] - background[y, x1], background[y2, x] - background[y1, x])
        inner += 1
        if abs(now - then) > 4 * noise:
            arrived += abs(now) > EDGE_RATIO * abs(then)
            left += abs(then) > EDGE_RATIO * abs(now)
    if change < STILL_SHARE * difference + noise * len(outline):
        return arrived < max(left, 0.25 * inner)
    return left > 2 * arrived
