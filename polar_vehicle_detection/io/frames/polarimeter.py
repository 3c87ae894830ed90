"""A polarimeter's frames from files: mosaics, or files that each hold angle or Stokes images."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from natsort import natsorted

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.bags.reader import is_bag
from polar_vehicle_detection.io.calibration.polarimeter import open_archive
from polar_vehicle_detection.io.frames.images import checked_pixels
from polar_vehicle_detection.io.frames.sources import Frames, open_frames, picture_files
from polar_vehicle_detection.io.frames.stacks import page_readers
from polar_vehicle_detection.polarimetry.layout import ANGLES_DEG
from polar_vehicle_detection.polarimetry.settings import Format
from polar_vehicle_detection.stamped import Frame

SUFFIXES = (".npy", ".npz", ".tif", ".tiff")


def open_polarimeter_frames(
    path: Path,
    format: Format,
    rate_hz: float | None = None,
    layout: Sequence[int] | None = None,
    *,
    topic: str | None = None,
    as_stills: bool = False,
) -> Frames:
    """Open frames as `StokesStage` takes them. Angle images come in the order of `layout`."""
    if format == "mosaic":
        # The layout describes the sensor, so a tag that turns the picture must not move its pixels.
        return _Mosaics(
            path, open_frames(path, rate_hz, topic=topic, as_stored=True, as_stills=as_stills)
        )
    if is_bag(path):
        return open_frames(path, topic=topic)
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    paths = natsorted(path.glob("[!.]*"), key=str) if path.is_dir() else [path]
    paths = [file for file in paths if file.suffix.lower() in SUFFIXES]
    if not paths:
        raise InputError(
            f"{path}: with format {format}, each frame is one file of several images "
            f"({', '.join(SUFFIXES)})"
        )
    names = [f"i{angle}" for angle in layout or ANGLES_DEG] if format == "angles" else list("iqu")
    return picture_files(path, paths, rate_hz, partial(_read_channels, names))


@dataclass(frozen=True)
class _Mosaics:
    """Takes grey that was saved as colour, and refuses pictures that really are in colour."""

    source: Path
    frames: Frames
    is_transposed = False

    @property
    def times_are_guessed(self) -> bool:
        return self.frames.times_are_guessed

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Frame]:
        for frame in self.frames:
            pixels = frame.pixels
            if pixels.ndim == 3 and not (pixels[..., 1:3] == pixels[..., :1]).all():
                raise InputError(
                    f"{self.source}: a raw mosaic has one channel, not {pixels.shape[2]} that "
                    "differ; for angle or Stokes images, set the format"
                )
            yield frame if pixels.ndim == 2 else replace(frame, pixels=pixels[..., 0])


def _read_channels(names: list[str], path: Path) -> np.ndarray:
    try:
        return stack_images(_channels(names, path), len(names))
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: {error}") from None


def _channels(names: list[str], path: Path) -> list[np.ndarray]:
    suffix, count = path.suffix.lower(), len(names)
    if suffix == ".npz":
        with open_archive(path) as arrays:
            keys = {key.lower(): key for key in arrays.files}
            if not set(names) <= set(keys):
                raise InputError(f"it has the arrays {arrays.files}, but needs {names}")
            return [arrays[keys[name]] for name in names]
    if suffix == ".npy":
        array = np.lib.format.open_memmap(path, mode="r")
        if array.ndim != 3 or count not in (array.shape[0], array.shape[2]):
            raise InputError(f"its shape is {array.shape}, not that of {count} images")
        return list(np.moveaxis(array, 2, 0) if array.shape[2] == count else array)
    # Libraries disagree on the order of colour channels, so only pages will do.
    if len(pages := page_readers(path)) != count:
        raise InputError(f"it has {len(pages)} page(s), but needs one for each of {names}")
    return [read() for read in pages]


def stack_images(images: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Return (H, W, count) pixels."""
    shapes = [image.shape for image in images]
    if len(images) != count or len(set(shapes)) != 1 or len(shapes[0]) != 2:
        raise InputError(f"{count} grey images of one size are needed, not the shapes {shapes}")
    return checked_pixels(np.stack(images, axis=-1))
