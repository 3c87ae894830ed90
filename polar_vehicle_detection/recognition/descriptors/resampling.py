"""Windows at a fixed size, whatever their size in the picture."""

import numpy as np

from polar_vehicle_detection.compiled.jit import kernel

STRETCH_PERCENTILES = (1, 99)


@kernel
def _taps(start: float, step: float, count: int, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's pixels and weights. A footprint of one pixel is linear interpolation."""
    width = max(step, 1.0)
    pixels = np.empty((count, int(np.ceil(width)) + 1), np.uint32)
    weights = np.empty(pixels.shape)
    for sample in range(count):
        low = start + (sample + 0.5) * step - width / 2
        first = int(np.floor(low))
        for tap in range(pixels.shape[1]):
            pixel = first + tap
            pixels[sample, tap] = min(max(pixel, 0), limit - 1)
            weights[sample, tap] = max(min(pixel + 1, low + width) - max(pixel, low), 0) / width
    return pixels, weights


@kernel
def resample(plane: np.ndarray, boxes: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return the area means in `boxes`, stacked as (N * height, width). The border repeats."""
    result = np.empty((len(boxes) * height, width), np.float32)
    # In float64, so that a flat area stays flat at any offset.
    line = np.empty(plane.shape[1])
    for index in range(len(boxes)):
        x1, y1, x2, y2 = boxes[index]
        columns, across = _taps(x1, (x2 - x1) / width, width, plane.shape[1])
        rows, down = _taps(y1, (y2 - y1) / height, height, plane.shape[0])
        left, right = columns.min(), columns.max() + 1
        part = line[left:right]
        for y in range(height):
            part[:] = 0
            for tap in range(rows.shape[1]):
                source, weight = plane[rows[y, tap], left:right], down[y, tap]
                for x in range(len(part)):
                    part[x] += weight * source[x]
            target = result[index * height + y]
            for x in range(width):
                total = 0.0
                for tap in range(columns.shape[1]):
                    total += across[x, tap] * line[columns[x, tap]]
                target[x] = total
    return result


def as_float(plane: np.ndarray) -> np.ndarray:
    """Return the one kind of array that the kernels are compiled for."""
    return np.require(plane, np.float32, ["C_CONTIGUOUS", "WRITEABLE"])


def stretched_bytes(plane: np.ndarray, box: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return one window in 8 bits, for OpenCV's descriptors, free of gain and offset."""
    patch = resample(plane, np.array([box], float), width, height)
    ordered = np.sort(patch[::4, ::4], axis=None)
    low, high = ordered[np.multiply(STRETCH_PERCENTILES, ordered.size) // 100]
    gain = 255 / (high - low) if high > low else 0
    return np.clip((patch - low) * gain + 0.5, 0, 255).astype(np.uint8)
