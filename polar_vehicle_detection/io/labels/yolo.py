"""YOLO sets: a text file for each picture, with a row of class, centre and size for each box."""

from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from natsort import natsorted

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.frames.images import IMAGE_SUFFIXES, image_size
from polar_vehicle_detection.io.labels.images import LabelledImage, labelled_image, rectangle
from polar_vehicle_detection.io.limits import MAX_TABLE_BYTES, read_text
from polar_vehicle_detection.io.yaml_file import read_yaml

SUBSETS = ("train", "val", "valid", "validation", "test")
# Label Studio, and Darknet as CVAT writes it, list the classes in a text file.
CLASS_LISTS = ("classes.txt", "obj.names")
# A box may hang over the picture's edge, but a value beyond this is in pixels.
MAX_SHARE = 2.0


def read_yolo(
    description: Path, find: Callable[[Path], Path], within: Path | None = None
) -> list[LabelledImage]:
    """`description` is a data.yaml or one of `CLASS_LISTS`. `find` replaces a missing picture.

    With `within`, only the part of the set in that folder is read.
    """
    folder = description.absolute().parent
    if description.name in CLASS_LISTS:
        content: dict[str, Any] = {"names": _lines(description), "train": "."}
    else:
        content = read_yaml(description)
    listed = content.get("names")
    if not isinstance(listed, dict | list):
        raise InputError(f"{description} is not a YOLO data.yaml: it has no list of `names`")
    pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
    classes = {str(number): str(name) for number, name in pairs}
    pictures: dict[Path, str] = {}
    for subset in () if within else SUBSETS:
        entries = content.get(subset) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            place = _resolve(folder, str(content.get("path") or ""), str(entry))
            # Roboflow lists all three subsets, though some may not exist.
            for picture in _pictures(place, folder) if place else ():
                pictures.setdefault(picture, subset)
    if within:
        pictures = dict.fromkeys(_pictures(within.absolute(), folder), "")
    if not any(_label_file(picture).is_file() for picture in pictures):
        raise InputError(f"{description}: found no pictures in `images` with their `labels`")
    images = []
    for picture, subset in pictures.items():
        size = image_size(found := find(picture))
        shapes = _shapes(_label_file(picture), classes, "kpt_shape" in content)
        images.append(labelled_image(found, size, ((n, c * size) for n, c in shapes), subset))
    return images


def _resolve(folder: Path, root: str, entry: str) -> Path | None:
    """A set is often moved after its paths were written, and Roboflow's start with a false `..`."""
    parts = PureWindowsPath(entry).parts
    places = [folder.joinpath(*parts[start:]) for start in range(len(parts) + 1)]
    stated = folder / root / entry.replace("\\", "/")
    inside = [
        place for place in places[:-1] or places if place.resolve().is_relative_to(folder.resolve())
    ]
    order = [*inside, stated] if entry.startswith("..") else [stated, *inside]
    return next((place for place in order if place.exists()), None)


def _pictures(place: Path, root: Path) -> list[Path]:
    """List a folder's pictures, or those that a text file names. They need not exist."""
    if place.is_file():
        # CVAT starts each line with `data/`, which its export does not have.
        lines = (line.removeprefix("data/") for line in _lines(place))
        return [_resolve(place.parent, "", line) or root / line for line in lines]
    files = natsorted(file for file in place.rglob("[!.]*") if file.is_file())
    if pictures := [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]:
        return pictures
    # An export without its pictures. Each label file stands for one.
    others = {*CLASS_LISTS, *(f"{subset}.txt" for subset in SUBSETS)}
    return [f.with_suffix(".png") for f in files if f.suffix == ".txt" and f.name not in others]


def _label_file(picture: Path) -> Path:
    head, images, tail = picture.with_suffix(".txt").as_posix().rpartition("/images/")
    apart = Path(f"{head}/labels/{tail}")
    return apart if images and apart.is_file() else picture.with_suffix(".txt")


def _shapes(path: Path, classes: dict[str, str], is_pose: bool) -> Iterator[tuple[str, np.ndarray]]:
    """Yield classes and corners, as shares of the picture. A picture with no file has no boxes."""
    for line in _lines(path) if path.is_file() else ():
        kind, *cells = line.split()
        try:
            name, values = classes[kind.removesuffix(".0")], np.array(cells, float)
            # A fifth value is a score or a track's id. Longer rows are outlines.
            is_box = is_pose or len(values) in (4, 5)
            if is_box:
                x, y, width, height = values[:4]
                values = rectangle(x - width / 2, y - height / 2, width, height)
            if values.size < 6 or not abs(values).max() <= MAX_SHARE:
                raise ValueError
            yield name, values[: values.size // 2 * 2].reshape(-1, 2)
        except (KeyError, ValueError):
            raise InputError(
                f"{path}: {line[:60]!r} is not one of the {len(classes)} classes' numbers, then "
                "a centre and a size as shares of the picture"
            ) from None


def _lines(path: Path) -> list[str]:
    lines = (line.strip() for line in read_text(path, MAX_TABLE_BYTES).split("\n"))
    return [line for line in lines if line]
