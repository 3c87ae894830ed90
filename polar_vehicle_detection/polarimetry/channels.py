"""Full-size angle or Stokes images, which get a noise and a mask but are not smoothed."""

import numpy as np

from polar_vehicle_detection.compiled.jit import F
from polar_vehicle_detection.compiled.vector.stokes import noise, pixels, whole
from polar_vehicle_detection.compiled.vector.stokes.rings import PAD, new_ring
from polar_vehicle_detection.polarimetry import samples
from polar_vehicle_detection.polarimetry.reconstruction import DIRECTIONS, QUIETEST, TINY_SHARE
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
        level = settings.saturation_counts or samples.saturation_level(planes.max(), channels.dtype)
        valid &= planes.max(axis=0) < level
        lowest = planes.min()
        if settings.repair_pixels:
            ring = new_ring(height + 1, 1, width)
            for plane in planes:
                ring[inner][:, 0] = plane
                whole.repair(ring, height, width, _pixel_noise(plane))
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
    whole.weigh(signals, tiles, *spare, DIRECTIONS[1:3], scale, precision)
    no_stripes = np.zeros((len(tiles), 2, 1), F)
    noise.fill_sigma(precision, no_stripes, np.full(2, 0.5, F), float(unit), sigma)
    # Negative readings show that an offset was taken off, so I says nothing of what can be.
    pixels.keep_physical(tuple(planes), sigma, np.arange(height if lowest >= 0 else 0), valid)
    return StokesFrame(stamp_ns, planes[0], planes[1], planes[2], valid, sigma)


def _pixel_noise(plane: np.ndarray) -> float:
    indices = samples.window_indices(plane.shape, samples.NOISE_WINDOW, 1)
    return samples.pixel_noise(plane.take(indices))
