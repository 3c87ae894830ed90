"""The pictures that the cues are fitted and measured on."""

import json
from dataclasses import dataclass

import cv2
import numpy as np
from tqdm import tqdm

from polar_vehicle_detection.io.frames.images import read_grey_image
from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.simulator import START_NS, Simulator
from polar_vehicle_detection.simulation.suites import suite
from polar_vehicle_detection.stamped import NS_PER_S, Frame

NOT_VEHICLES = ("person", "bicycle")
CONDITIONS = ("day", "night", "overcast", "crossover")
# Far from the seeds of the named suites.
FIRST_STILL_SEED = 500_000
SCORED = slice(2, None, 3)


def real_stills(data, name, split):
    """Yield (grey picture, vehicle boxes). `tune` is a tenth of `train`, and `fit` the rest."""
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


def rendered(path, render):
    """Return the arrays that `render()` gives, kept at `path` for the next run."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, **render())
    return dict(np.load(path))


def truth_rows(truths):
    """Return rows of frame, x1, y1, x2, y2, occluded share."""
    rows = [
        (index, *vehicle.box, vehicle.occluded_share)
        for index, truth in enumerate(truths)
        for vehicle in truth.vehicles
    ]
    return np.array(rows).reshape(-1, 6)


def training_stills(work, count):
    """Yield (scene, mosaic, boxes) from `count` scenes of varied cameras, in no suite."""
    for index in tqdm(range(count), unit="scene", disable=None):
        rng = np.random.default_rng(index)
        static = index // 4 % 3 == 0
        scene = SceneSettings(
            seed=FIRST_STILL_SEED + index,
            condition=CONDITIONS[index % 4],
            platform="static" if static else "moving",
            duration_s=6,
            camera_height_m=rng.uniform(3, 9) if static else rng.uniform(1.1, 2.6),
            field_of_view_deg=rng.uniform(28, 62),
            ideal_analysers=rng.random() < 0.2,
            noise_k=rng.choice([0.02, 0.04, 0.04, 0.08]),
        )

        def render(scene=scene):
            simulator = Simulator(scene)
            frames, truths = zip(*map(simulator.lwir, (0.0, 2.5, 5.0)), strict=True)
            return {"lwir": [frame.pixels for frame in frames], "truth": truth_rows(truths)}

        arrays = rendered(work / "stills" / f"{index}.npz", render)
        for frame, mosaic in enumerate(arrays["lwir"]):
            yield scene, mosaic, arrays["truth"][arrays["truth"][:, 0] == frame, 1:5]


@dataclass(frozen=True)
class Clip:
    """A simulated recording, with the rig that made it."""

    simulator: Simulator
    lwir: list[Frame]
    visible: list[Frame]
    truth: np.ndarray

    @property
    def static(self):
        return self.simulator.settings.platform == "static"

    def scored(self):
        """Yield the index, mosaic, boxes and occluded shares of every third LWIR frame."""
        for index in range(len(self.lwir))[SCORED if self.static else slice(None)]:
            rows = self.truth[self.truth[:, 0] == index]
            yield index, self.lwir[index], rows[:, 1:5], rows[:, 5]


def clips(work, split):
    """Yield the clips of a named suite."""
    for name, scene in tqdm(suite(split).items(), desc=split, unit="clip", disable=None):
        simulator = Simulator(scene)
        times_s = {
            camera: [time_s for time_s, each in simulator.schedule() if each == camera]
            for camera in ("lwir", "visible")
        }
        if scene.platform == "static":  # no cue reads a mast's visible camera
            times_s["visible"] = []
        else:  # no cue here remembers a vehicle's LWIR frames
            times_s["lwir"] = times_s["lwir"][SCORED]

        def render(simulator=simulator, times_s=times_s):
            frames, truths = zip(*map(simulator.lwir, times_s["lwir"]), strict=True)
            colour = [simulator.visible(time_s).pixels for time_s in times_s["visible"]]
            return {
                "lwir": [frame.pixels for frame in frames],
                "visible": [cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) for pixels in colour],
                "truth": truth_rows(truths),
            }

        arrays = rendered(work / split / f"{name}.npz", render)
        lwir, visible = (
            [
                Frame(START_NS + round(time_s * NS_PER_S), pixels)
                for time_s, pixels in zip(times_s[camera], arrays[camera], strict=True)
            ]
            for camera in ("lwir", "visible")
        )
        yield Clip(simulator, lwir, visible, arrays["truth"])
