"""A COCO set of stills from many scenes, for training."""

import json
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import get_args

import numpy as np
from tqdm import tqdm

from polar_vehicle_detection.io.images import write_image
from polar_vehicle_detection.simulation.scene_settings import Condition, SceneSettings
from polar_vehicle_detection.simulation.simulator import Simulator
from polar_vehicle_detection.simulation.truth import Truth
from polar_vehicle_detection.stamped import VEHICLE_TYPES, Frame

FORMAT_VERSION = 1
STILLS_PER_SCENE, INTERVAL_S = 5, 1.7
# Far above the seeds of the named suites.
SEEDS = (10**6, 2**62)
# A vehicle more hidden than this is marked as a crowd: neither a hit nor a miss.
MAX_OCCLUDED_SHARE = 0.7


def stills(base: SceneSettings) -> Iterator[tuple[SceneSettings, Frame, Truth]]:
    """Yield frames without end. What `base` leaves at its default is drawn for each scene."""
    random = np.random.default_rng(base.seed)
    conditions = get_args(Condition)
    for scene in count():
        moving = random.random() < 0.7
        if "platform" in base.model_fields_set:
            moving = base.platform == "moving"
        drawn = {
            "condition": conditions[scene % len(conditions)],
            "platform": "moving" if moving else "static",
            "camera_height_m": random.uniform(*((1.1, 2.6) if moving else (2.0, 10.0))),
            "field_of_view_deg": random.uniform(24, 55),
            "ambient_share": random.uniform(0.4, 0.9),
            "noise_k": random.uniform(0.03, 0.08),
        }
        fixed = {"seed": int(random.integers(*SEEDS)), "duration_s": STILLS_PER_SCENE * INTERVAL_S}
        content = drawn | base.model_dump(exclude_unset=True) | fixed
        simulator = Simulator(SceneSettings.model_validate(content))
        for index in range(STILLS_PER_SCENE):
            yield simulator.settings, *simulator.lwir(index * INTERVAL_S)


def write_stills(base: SceneSettings, frames: int, folder: Path) -> None:
    """Write 16-bit PNGs in `images`, pictures of vehicle ids in `masks`, and `images.json`."""
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    try:
        chosen = tqdm(islice(stills(base), frames), total=frames, unit="frame", disable=None)
        for index, (settings, frame, truth) in enumerate(chosen):
            scene = f"scene{index // STILLS_PER_SCENE:05d}"
            name = f"{scene}_{index % STILLS_PER_SCENE}.png"
            write_image(folder / "images" / name, frame.pixels)
            write_image(folder / "masks" / name, truth.instances)
            width, height = settings.size
            images.append(
                {"id": index, "file_name": f"images/{name}", "width": width, "height": height}
                | {"recording": scene, "condition": settings.condition}
            )
            for vehicle in truth.vehicles:
                x1, y1, x2, y2 = vehicle.box.tolist()
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": index,
                        "category_id": VEHICLE_TYPES.index(vehicle.type) + 1,
                        "bbox": [x1, y1, x2 - x1, y2 - y1],
                        "area": int((truth.instances == vehicle.id).sum()),
                        "iscrowd": int(vehicle.occluded_share > MAX_OCCLUDED_SHARE),
                        "instance": vehicle.id,
                        "occluded_share": round(vehicle.occluded_share, 3),
                        "truncated": vehicle.truncated,
                        "hot": vehicle.hot,
                    }
                )
    finally:  # an interrupted run leaves a smaller, whole set
        info = {"description": "Simulated LWIR stills", "version": FORMAT_VERSION}
        info |= {"layout": base.layout} if base.kind == "polarimeter" else {}
        categories = [{"id": k, "name": name} for k, name in enumerate(VEHICLE_TYPES, 1)]
        coco = {
            "info": info,
            "images": images,
            "annotations": annotations,
            "categories": categories,
        }
        (folder / "images.json").write_text(json.dumps(coco))
