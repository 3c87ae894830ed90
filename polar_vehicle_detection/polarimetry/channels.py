"""Full-size angle or Stokes images, which get a noise and a mask but are not smoothed."""

import numpy as np

from polar_vehicle_detection.compiled.jit import F, kernel
from polar_vehicle_detection.polarimetry import validity
from polar_vehicle_detection.polarimetry.kernels import defects, noise
from polar_vehicle_detection.polarimetry.kernels.rings import PAD, extend, new_ring, row
from polar_vehicle_detection.polarimetry.reconstruction import DIRECTIONS, QUIETEST, TINY_SHARE
from polar_vehicle_detection.polarimetry.samples import window_indices
from polar_vehicle_detection.polarimetry.settings import StokesSettings
from polar_vehicle_detection.stamped import StokesFrame

# The mean roughness of Gaussian noise in a plain image, in sigmas.
WHITE_ROUGHNESS = 0.52


def from_channels(stamp_ns: int, channels: np.ndarray, settings: StokesSettings) -> StokesFrame:
    """Take (H, W, 4) images at 0, 45, 90 and 135 degrees, or (H, W, 3) I, Q and U."""
    planes = np.moveaxis(channels, 2, 0).astype(F, order="C")
    count, height, width = planes.shape
    inner = np.s_[:height, :, PAD : PAD + width]
    valid = np.isfinite(planes).all(axis=0)
    planes[:, ~valid] = 0
    if count == 4:
        level = settings.saturation_counts or validity.saturation_level(
            planes.max(), channels.dtype
        )
        valid &= planes.max(axis=0) < level
        lowest = planes.min()
        if settings.repair_pixels:
            ring = new_ring(height + 1, 1, width)
            for plane in planes:
                ring[inner][:, 0] = plane
                _repair(ring, height, width, _pixel_noise(plane))
                plane[:] = ring[inner][:, 0]
        i0, i45, i90, i135 = planes
        planes = np.stack([(i0 + i45 + i90 + i135) / 2, i0 - i90, i45 - i135])
    else:
        lowest = planes[0].min()
    unit = max(_pixel_noise(planes[1]), _pixel_noise(planes[2]), TINY_SHARE * np.abs(planes).max())
    signals, spare = new_ring(height, 3, width), (new_ring(2, 4, width) for _ in range(3))
    signals[inner] = planes.swapaxes(0, 1) / unit
    precision, sigma = np.empty((2, height, width), F), np.empty((height, width), F)
    # Images that are not quite registered leak at edges, as a mosaic does.
    tiles, scale = noise.new_tiles(height, width), np.array([WHITE_ROUGHNESS, QUIETEST])
    _weigh(signals, tiles, *spare, DIRECTIONS[1:3], scale, precision)
    no_stripes = np.zeros((len(tiles), 2, 1), F)
    noise.fill_sigma(precision, no_stripes, np.full(2, 0.5, F), float(unit), sigma)
    # Negative readings show that an offset was taken off, so I says nothing of what can be.
    validity.keep_physical(planes, sigma, np.arange(height if lowest >= 0 else 0), valid)
    return StokesFrame(stamp_ns, planes[0], planes[1], planes[2], valid, sigma)


def _pixel_noise(plane: np.ndarray) -> float:
    return defects.pixel_noise(plane.take(window_indices(plane.shape, defects.NOISE_WINDOW, 1)))


@kernel
def _repair(ring: np.ndarray, height: int, width: int, pixel_noise: float) -> None:
    for y in range(height):
        defects.reflect(row(ring, y, 0), width)
    for y in range(height):
        defects.repair_outliers(ring, row(ring, height, 0), y, height, width, pixel_noise)


@kernel
def _weigh(
    signals: np.ndarray,
    tiles: np.ndarray,
    sums: np.ndarray,
    floors: np.ndarray,
    spare: np.ndarray,
    directions: np.ndarray,
    scale: np.ndarray,
    precision: np.ndarray,
) -> None:
    _, height, width = precision.shape
    for y in range(height):
        for plane in range(3):
            extend(row(signals, y, plane), width)
    for y in range(height):
        noise.add_roughness(signals, sums, tiles, y, height, width, directions)
    out, none_lost = row(spare, 0, 0), row(spare, 1, 0)
    for y in range(height):
        noise.weigh(signals, tiles, floors, none_lost, out, y, height, width, directions, scale)
        for k in range(2):
            for x in range(width):
                precision[k, y, x] = spare[0, 2 + k, PAD + x]
