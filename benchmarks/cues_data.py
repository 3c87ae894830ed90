"""The pictures that the cues are fitted and measured on."""

import json

import numpy as np

from polar_vehicle_detection.io.images import read_grey_image

NOT_VEHICLES = ("person", "bicycle")


def real_stills(data, name, split):
    """Yield (grey picture, vehicle boxes). `tune` is a tenth of `train`, in runs, and `fit` the rest."""
    file = "train" if split in ("fit", "tune") else split
    labels = json.loads((data / name / f"{file}.json").read_text())
    vehicles = {each["id"] for each in labels["categories"] if each["name"] not in NOT_VEHICLES}
    boxes = {image["id"]: [] for image in labels["images"]}
    for label in labels["annotations"]:
        if label["category_id"] in vehicles:
            x, y, width, height = label["bbox"]
            boxes[label["image_id"]].append((x, y, x + width, y + height))
    for index, image in enumerate(sorted(labels["images"], key=lambda each: each["file_name"])):
        if split == file or (index // 30 % 10 == 4) == (split == "tune"):
            picture = read_grey_image(data / name / image["file_name"])
            yield picture, np.array(boxes[image["id"]], float).reshape(-1, 4)
