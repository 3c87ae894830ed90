"""Truth and results from labelling tools' exports, VATIC, KITTI tracking and our CSV files."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.labels.coco import read_coco, write_coco
from polar_vehicle_detection.io.labels.exports import is_export, read_export
from polar_vehicle_detection.io.labels.images import LabelledImage
from polar_vehicle_detection.io.limits import MAX_TABLE_BYTES, read_text
from polar_vehicle_detection.io.tables.boxes import NO_ID, BoxTable
from polar_vehicle_detection.io.tables.detections import BOX, is_no_frame_number
from polar_vehicle_detection.io.tables.table import AND_MORE, Table, read_table

__all__ = [
    "BoxTable",
    "LabelledImage",
    "Labels",
    "read_coco",
    "read_labelled_images",
    "read_labels",
    "write_coco",
]

VATIC = ("id", *BOX, "frame", "lost", "occluded", "generated", "type")
KITTI = (
    *("frame", "id", "type", "truncated", "kitti_occluded", "alpha", *BOX),
    *("height", "width", "length", "right", "down", "forward", "yaw"),
)
KITTI_MAX_OCCLUSION = 2  # as in its benchmark; 3 means unknown
# VATIC's label is followed by any number of attributes.
LAYOUTS = [("frame", *BOX, "score"), KITTI, (*KITTI, "score"), (*VATIC, AND_MORE)]
FLAGS = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0, "": np.nan}


@dataclass(frozen=True)
class Labels:
    """A file's boxes. Where they belong to named images, `table.frames` indexes `images`."""

    path: Path
    format: str  # images, cvat, vatic, kitti or csv
    table: BoxTable
    images: list[LabelledImage] = field(default_factory=list)
    row_images: list[str] = field(default_factory=list)  # a CSV file's `image` column


def read_labelled_images(path: Path, pictures: Path | None = None) -> list[LabelledImage]:
    """Read a COCO, CVAT, Label Studio or YOLO export: its file, its folder or its zip.

    Pictures that are not in the export are looked for, by name, in the folder `pictures`.
    """
    images = read_export(Path(path), pictures)
    if isinstance(images, BoxTable):
        raise InputError(f"{path} holds the tracks of a video; write {path}=VIDEO")
    return images


def read_labels(path: Path, pictures: Path | None = None) -> Labels:
    """Read any format. A bad row is refused, as it would bend a score."""
    path = Path(path)
    if path.is_dir() or is_export(path):
        found = read_export(path, pictures)
        return Labels(path, "cvat", found) if isinstance(found, BoxTable) else _of(path, found)
    table = read_table(path, ("frame", *BOX), LAYOUTS)
    if "generated" in table and "lost" in table:
        return Labels(path, "vatic", _vatic(table))
    if "kitti_occluded" in table:
        return Labels(path, "kitti", _kitti(table))
    return Labels(path, "csv", _csv(table), row_images=table.text("image"))


def _of(path: Path, images: list[LabelledImage]) -> Labels:
    counts = [len(image.names) + len(image.crowd_names) for image in images]
    table = BoxTable.of(
        np.repeat(np.arange(len(images)), np.array(counts, int)),
        [box for image in images for box in (*image.boxes, *image.crowds)],
        names=[name for image in images for name in image.names + image.crowd_names],
        region=[k >= len(i.names) for i, n in zip(images, counts, strict=True) for k in range(n)],
    )
    return Labels(path, "images", table, images)


def _common(table: Table, present: np.ndarray | bool = True, **columns: object) -> BoxTable:
    frames, boxes = table.numbers("frame")[:, 0], table.numbers(*BOX)
    checks = {
        "frame is not a whole number from 0": is_no_frame_number(frames),
        "x2 or y2 is less than x1 or y1": (boxes[:, 2:] < boxes[:, :2]).any(axis=1) & present,
    }
    for reason, failed in checks.items():
        if failed.any():
            raise InputError(f"{table.path}, line {table.lines[failed.argmax()]}: {reason}")
    if "score" in table and any(table.text("score")):
        columns["scores"] = table.numbers("score")[:, 0]
    names = [name.lower() for name in table.text("type")]
    return BoxTable.of(frames, boxes, ids=_ids(table), names=names, **columns)


def _ids(table: Table) -> np.ndarray:
    """Return whole-number ids as they are, and number any others, such as `car-7`."""
    cells, numbers = np.array(table.text("id"), str), table.numbers_or_nan("id")[:, 0]
    missing = (cells == "") | (numbers < 0)
    if not (missing | ((numbers % 1 == 0) & (numbers < 2**53))).all():
        numbers = np.unique(cells, return_inverse=True)[1]
    return np.where(missing, NO_ID, numbers).astype(np.int64)


def _flags(table: Table, column: str) -> np.ndarray:
    values = []
    for line, cell in zip(table.lines, table.text(column), strict=True):
        if (key := cell.lower().removesuffix(".0").removesuffix(",0")) not in FLAGS:
            raise InputError(f"{table.path}, line {line}: {column} is {cell!r}, not 0 or 1")
        values.append(FLAGS[key])
    return np.array(values)


def _vatic(table: Table) -> BoxTable:
    """A box that is `lost` is out of view, and is dropped. An occluded one still counts."""
    # Another table of this width, such as MOTChallenge's, has a number where the label is.
    if not np.isnan(table.numbers_or_nan("type")).all():
        raise InputError(f"{table.path} has no header, and is not a VATIC dump or KITTI's labels")
    present = _flags(table, "lost") == 0
    return _common(table, present)[present]


def _kitti(table: Table) -> BoxTable:
    """Positions are forward, left and up from the camera, as the labels know of no base frame."""
    truncated, occluded = table.numbers("truncated", "kitti_occluded").T
    optical = table.numbers("right", "down", "forward") + _kitti_camera_offset(table.path)
    position = optical[:, [2, 0, 1]] * (1, -1, -1)
    region = np.array([name.lower() == "dontcare" for name in table.text("type")], bool)
    position[region | (table.numbers("height")[:, 0] <= 0)] = np.nan
    ignored = (truncated >= 1) | (occluded > KITTI_MAX_OCCLUSION)
    return _common(table, ignored=ignored, region=region, position_m=position)


def _kitti_camera_offset(labels: Path) -> np.ndarray:
    """Return the 6 cm from camera 0, where the 3D labels are, to camera 2, where the boxes are."""
    for path in (labels.with_name("calib.txt"), labels.parent / "../calib" / labels.name):
        for line in read_text(path, MAX_TABLE_BYTES).split("\n") if path.is_file() else ():
            if line.startswith("P2"):
                try:
                    projection = np.array(line.split()[1:], float).reshape(3, 4)
                    return np.linalg.solve(projection[:, :3], projection[:, 3])
                except ValueError:
                    raise InputError(f"{path}: P2 is not a 3x4 projection") from None
    return np.zeros(3)


def _csv(table: Table) -> BoxTable:
    def optional(*columns: str) -> np.ndarray:
        if not any(column in table for column in columns):
            return np.full((len(table), len(columns)), np.nan)
        return table.numbers(*columns, blank=np.nan)

    ignored = _flags(table, "ignore") == 1
    ignored |= np.array([state.lower() == "ignore" for state in table.text("state")], bool)
    return _common(
        table,
        ignored=ignored,
        region=ignored & (_ids(table) == NO_ID),
        time_s=optional("time_s")[:, 0],
        position_m=optional("x_m", "y_m", "z_m"),
        velocity_mps=optional("vx_mps", "vy_mps"),
        velocity_sigma_mps=optional("vx_sigma_mps", "vy_sigma_mps"),
        over_ground=_flags(table, "velocity_over_ground"),
        range_sigma_m=optional("range_sigma_m")[:, 0],
        covariance_m2=optional("cov_xx_m2", "cov_xy_m2", "cov_yy_m2")[:, [[0, 1], [1, 2]]],
    )
