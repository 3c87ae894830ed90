"""The camera's picture with its tracks drawn on, beside a plan view."""

from collections.abc import Mapping

import cv2
import numpy as np

from polar_vehicle_detection.display.style import label, track_colour, uncertainty_outline
from polar_vehicle_detection.stamped import Tracks

HEIGHT_PX = 512
MAX_WIDTH_PX = 1280
PLAN_WIDTH_PX = 320
MARGIN_PX = 24
WHITE, GREY, DARK, RED = (255, 255, 255), (110, 110, 110), (28, 28, 28), (80, 80, 255)
FONT, FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.42


def viewable(pixels: np.ndarray) -> np.ndarray:
    """Return any grey frame as BGR that people can read, at the overlay's size."""
    height, width = pixels.shape
    scale = min(HEIGHT_PX / height, MAX_WIDTH_PX / width)
    size = (max(round(width * scale), 1), max(round(height * scale), 1))
    grey = cv2.resize(pixels.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    # A cold sky takes most of a thermal frame's range, so half of the tone curve equalises.
    levels = np.percentile(grey[::4, ::4], np.linspace(0.5, 99.5, 17))
    linear = (levels - levels[0]) / max(levels[-1] - levels[0], 1e-12)
    tones = (linear + np.linspace(0, 1, len(levels))) * linear[-1] * 255 / 2
    return cv2.cvtColor(np.interp(grey, levels, tones).astype(np.uint8), cv2.COLOR_GRAY2BGR)


def draw_overlay(
    pixels: np.ndarray, tracks: Tracks, trails: Mapping[int, np.ndarray], plan_range_m: float | None
) -> np.ndarray:
    """Without `plan_range_m`, as for a camera with no intrinsics, there is no plan view."""
    picture = viewable(pixels)
    scale = picture.shape[0] / pixels.shape[0]
    # Near vehicles are drawn over far ones.
    for track in sorted(tracks.tracks, key=lambda track: track.box[3] - track.box[1]):
        x1, y1, x2, y2 = np.rint(track.box * scale).astype(int).tolist()
        colour = track_colour(track.id)
        cv2.rectangle(picture, (x1, y1), (x2, y2), colour, 1 if track.seconds_unseen > 0.2 else 2)
        _write(picture, label(track), (max(x1, 0), max(y1 - 5, 12)), colour)
    status = "cues: " + (", ".join(tracks.live_cues) or "none")
    _write(picture, "BLIND" if tracks.blind else status, (6, 16), RED if tracks.blind else WHITE)
    if plan_range_m is None:
        return picture
    return np.hstack([picture, _plan_view(tracks, trails, plan_range_m, len(picture))])


def _plan_view(
    tracks: Tracks, trails: Mapping[int, np.ndarray], range_m: float, height_px: int
) -> np.ndarray:
    plan = np.full((height_px, PLAN_WIDTH_PX, 3), DARK, np.uint8)
    origin = (PLAN_WIDTH_PX // 2, height_px - MARGIN_PX)
    px_per_m = max(height_px - 2 * MARGIN_PX, 1) / range_m

    def on_plan(points_m: np.ndarray) -> np.ndarray:
        return np.rint(origin - px_per_m * np.atleast_2d(points_m)[:, 1::-1]).astype(np.int32)

    for ring_m in np.linspace(0, range_m, 5)[1:]:
        radius_px = round(ring_m * px_per_m)
        cv2.circle(plan, origin, radius_px, (60, 60, 60), 1, cv2.LINE_AA)
        _write(plan, f"{ring_m:g} m", (origin[0] + 70, origin[1] - radius_px + 18), GREY)
    cv2.drawMarker(plan, origin, WHITE, cv2.MARKER_TRIANGLE_UP, 10)
    for track in tracks.tracks:
        if track.position_m is None or track.size_m is None or track.covariance is None:
            continue
        colour = track_colour(track.id)
        centre = on_plan(track.position_m)[0].tolist()
        outline = uncertainty_outline(track.position_m, track.covariance)
        faint = [value // 2 for value in colour]
        cv2.polylines(plan, [on_plan(outline)], False, faint, 1, cv2.LINE_AA)
        trail = on_plan(trails.get(track.id, track.position_m))
        cv2.polylines(plan, [trail], False, colour, 1, cv2.LINE_AA)
        size_px = (track.size_m[1::-1] * px_per_m).tolist()
        footprint = cv2.boxPoints((centre, size_px, -float(np.degrees(track.heading_rad or 0))))
        cv2.fillConvexPoly(plan, np.rint(footprint).astype(np.int32), colour, cv2.LINE_AA)
        _write(plan, str(track.id), (centre[0] + 9, centre[1] + 4), colour)
    speeds = "over the ground" if tracks.velocity_over_ground else "relative"
    _write(plan, f"speeds: {speeds}", (6, 16), WHITE)
    return plan


def _write(
    picture: np.ndarray, text: str, corner: tuple[int, int], colour: tuple[int, ...]
) -> None:
    (width, height), depth = cv2.getTextSize(text, FONT, FONT_SCALE, 1)
    x, y = corner
    cv2.rectangle(picture, (x - 1, y - height - 2), (x + width, y + depth - 1), DARK, cv2.FILLED)
    cv2.putText(picture, text, corner, FONT, FONT_SCALE, colour, 1, cv2.LINE_AA)
