"""Labelled images in COCO's JSON."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, ValidationError

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.limits import MAX_TABLE_BYTES, read_text


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    size: tuple[int, int] | None  # width and height, as the labels state them
    boxes: np.ndarray  # (N, 4) x1, y1, x2, y2
    names: tuple[str, ...]  # each box's class, in lower case
    crowds: np.ndarray  # (M, 4) regions whose objects were not boxed one by one
    crowd_names: tuple[str, ...]


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class _Image(_Part):
    id: str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(_Part):
    id: str
    name: str


class _Annotation(_Part):
    image_id: str
    category_id: str
    bbox: tuple[float, float, NonNegativeFloat, NonNegativeFloat]
    iscrowd: bool | None = False


class _Coco(_Part):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def read_coco(path: Path) -> list[LabelledImage]:
    """Return every image, those without boxes too. Paths are relative to the file."""
    path = Path(path)
    try:
        coco = _Coco.model_validate(json.loads(read_text(path, MAX_TABLE_BYTES)))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be COCO labels") from None
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "images"
        raise InputError(f"{path} is not COCO labels ({where}: {fault['msg']})") from None
    names = {category.id: category.name.strip().lower() for category in coco.categories}
    image_ids = {image.id for image in coco.images}
    if len(image_ids) < len(coco.images) or len(names) < len(coco.categories):
        raise InputError(f"{path}: two images, or two categories, have the same id")
    annotations = defaultdict(list)
    for annotation in coco.annotations:
        if annotation.image_id not in image_ids or annotation.category_id not in names:
            ids = f"image_id {annotation.image_id} and category_id {annotation.category_id}"
            raise InputError(f"{path}: a box has {ids}, one of which is not listed")
        annotations[annotation.image_id, bool(annotation.iscrowd)].append(annotation)

    def boxes_and_names(image: _Image, crowd: bool) -> tuple[np.ndarray, tuple[str, ...]]:
        found = annotations[image.id, crowd]
        boxes = np.array([annotation.bbox for annotation in found]).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        return boxes, tuple(names[annotation.category_id] for annotation in found)

    return [
        LabelledImage(
            _locate(path, image.file_name),
            (image.width, image.height) if image.width and image.height else None,
            *boxes_and_names(image, crowd=False),
            *boxes_and_names(image, crowd=True),
        )
        for image in coco.images
    ]


def _locate(labels: Path, file_name: str) -> Path:
    """Labelling tools keep the images beside the file, in a folder of its name, or in `images`."""
    folders = (".", labels.stem, "images", "data", "../images")
    places = [labels.parent / folder / file_name.replace("\\", "/") for folder in folders]
    return next((place for place in places if place.is_file()), places[0])
