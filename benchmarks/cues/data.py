"""The pictures that the cues are measured on."""

from dataclasses import dataclass

import cv2
import numpy as np
from tqdm import tqdm

from polar_vehicle_detection.recognition.windows import BACKGROUND
from polar_vehicle_detection.simulation.simulator import START_NS, Simulator
from polar_vehicle_detection.simulation.suites import suite
from polar_vehicle_detection.stamped import NS_PER_S, Frame
from polar_vehicle_detection.training.scenes import read_scenes

CONDITIONS = ("day", "night", "overcast", "crossover")
SCORED = slice(2, None, 3)


def real_stills(data, name, split):
    """Yield (grey picture, vehicle boxes)."""
    for scene in read_scenes(data / name / f"{split}.json"):
        yield scene.planes.i, scene.boxes[scene.labels != BACKGROUND]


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
