"""Drawings of a site on the camera's picture: its places, an event, and a metre grid."""

from collections.abc import Mapping

import cv2
import numpy as np

from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.site.places import pixels_to_road, road_to_pixels

YELLOW, GREEN, RED, BLACK = (74, 216, 255), (138, 255, 125), (80, 80, 255), (0, 0, 0)
EVENT_PICTURE_PX = np.array([320, 240])
GRID_PICTURE_PX = 1100
GRID_STEPS_M = (1, 2, 5, 10, 20, 50)
GRID_CELLS = 20
LABEL_SPACING_PX = 60


def camera_part(overlay: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, float]:
    """Return the part of an overlay that shows a frame of `size`, and its scale."""
    scale = len(overlay) / size[1]
    return overlay[:, : round(size[0] * scale)], scale


def draw_places(
    overlay: np.ndarray, outlines_px: Mapping[str, np.ndarray], size: tuple[int, int]
) -> None:
    picture, scale = camera_part(overlay, size)
    for name, points in outlines_px.items():
        _polyline(picture, points * scale, YELLOW)
        corner = np.clip(points[np.argmax(points[:, 1])] * scale, 0, picture.shape[1::-1])
        _label(picture, name, np.add(corner, (5, -6)), YELLOW)


def event_picture(picture: np.ndarray, box: np.ndarray | None) -> np.ndarray:
    """Return the part of a picture around a box, which is marked; all of it if there is none."""
    size = np.array(picture.shape[1::-1])
    centre, zoom = size / 2, (EVENT_PICTURE_PX / size).min()
    if box is not None:
        zoom = np.clip((EVENT_PICTURE_PX / (2.5 * (box[2:] - box[:2] + 1))).min(), zoom, 1.0)
        half = np.minimum(EVENT_PICTURE_PX / zoom, size) / 2
        centre = np.clip((box[:2] + box[2:]) / 2, half, size - half)
    shift = EVENT_PICTURE_PX / 2 - zoom * centre
    view = np.column_stack([zoom * np.eye(2), shift])
    part = cv2.warpAffine(picture, view, EVENT_PICTURE_PX.tolist())
    if box is not None:
        first, second = np.rint(box.reshape(2, 2) * zoom + shift + [[-4], [4]]).astype(int).tolist()
        cv2.rectangle(part, first, second, (255, 255, 255), 2)
    return part


def equalised(pixels: np.ndarray) -> np.ndarray:
    """Return a grey frame of any depth as BGR, with the road's marks brought out."""
    low, high = np.percentile(pixels, (0.1, 99.9))
    grey = np.interp(pixels, (low, high + 1e-9), (0, 255)).astype(np.uint8)
    return cv2.cvtColor(cv2.createCLAHE(2.0, (4, 4)).apply(grey), cv2.COLOR_GRAY2BGR)


def draw_grid(pixels: np.ndarray, camera: Camera, points_px: np.ndarray) -> np.ndarray:
    """Return a frame with the base frame's grid on the road, and the given points as crosses."""
    size = np.array(pixels.shape[::-1])
    scale = GRID_PICTURE_PX / size.max()
    picture = cv2.resize(equalised(pixels), np.rint(size * scale).astype(int).tolist())
    samples_px = np.stack(np.meshgrid(*np.linspace(0, size, 30).T), axis=-1).reshape(-1, 2)
    seen_m = pixels_to_road(camera, samples_px)
    # Towards the horizon the lines would merge.
    ranges_m = np.hypot(*(seen_m - camera.base_from_optical[:2, 3]).T)
    seen_m = seen_m[ranges_m <= 2 * np.nanmedian(ranges_m)]
    low, high = seen_m.min(axis=0), seen_m.max(axis=0)
    step_m = next((s for s in GRID_STEPS_M if (high - low).min() <= s * GRID_CELLS), 100)
    low, high = np.floor(low / step_m) * step_m, np.ceil(high / step_m) * step_m
    for axis, name in enumerate("xy"):
        labelled = np.full(2, np.inf)
        for value_m in np.arange(low[axis], high[axis] + 1, step_m):
            line_m = np.linspace(low, high, 200)
            line_m[:, axis] = value_m
            line = road_to_pixels(camera, line_m)
            line = line[((line > -0.02 * size) & (line < 1.02 * size)).all(axis=1)] * scale
            _polyline(picture, line, GREEN)
            for corner in line[len(line) // (2 + axis * 2) :][:1]:
                if np.hypot(*(corner - labelled)) > LABEL_SPACING_PX:
                    _label(picture, f"{name} {value_m:.0f}", labelled := corner, GREEN)
    for number, point in enumerate(points_px * scale, 1):
        cv2.drawMarker(picture, np.rint(point).astype(int).tolist(), RED, cv2.MARKER_CROSS, 18, 2)
        _label(picture, str(number), np.add(point, (8, -8)), RED)
    _label(picture, f"squares of {step_m} m", np.array([8, 22]), YELLOW)
    return picture


def _polyline(picture: np.ndarray, points: np.ndarray, colour: tuple[int, ...]) -> None:
    sixteenths = np.rint(16 * (points - 0.5).clip(-1e5, 1e5)).astype(np.int32)
    cv2.polylines(picture, [sixteenths], False, colour, 1, cv2.LINE_AA, shift=4)


def _label(picture: np.ndarray, text: str, corner: np.ndarray, colour: tuple[int, ...]) -> None:
    for ink, thickness in ((BLACK, 3), (colour, 1)):
        place = np.rint(corner).astype(int).tolist()
        cv2.putText(
            picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, ink, thickness, cv2.LINE_AA
        )
