"""Recipes of the window networks."""

from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from polar_vehicle_detection.io.labels import read_coco
from polar_vehicle_detection.training.recipes.job import AS_MOSAICS, Job, with_types
from polar_vehicle_detection.training.scenes import Scene, Source
from polar_vehicle_detection.training.windows.model import make_window_network

GREY_STEPS, POLAR_STEPS = 8000, 5000


def vehicle_window(job: Job) -> Path:
    """`job.more` holds more street scenes."""
    msrs, camel = (
        with_types(job.scenes(f"{name}/train.json"), f"{name}/train")
        for name in ("thermal-msrs", "thermal-camel")
    )
    # Neighbouring frames are nearly the same, so every tenth block of 22 is held out.
    names = sorted(image.path.name for image in read_coco(job.data / "thermal-msrs/train.json"))
    held_out = {name for index, name in enumerate(names) if index // 22 % 10 == 4}
    streets = chain(*map(job.scenes, [Path("visible-streets/train.json"), *job.more]))
    simulated = job.stills("thermal-stills", 160, kind="thermal", seed=1)
    sources = [
        Source("thermal-msrs", msrs, 32, held_out_names=held_out),
        Source("thermal-camel", camel, 8),
        Source("visible streets", streets, 30),
        Source("visible-types/train", job.scenes("visible-types/train"), 15),
        Source("visible-types/extra", job.scenes("visible-types/extra"), 6),
        Source("simulated thermal stills", job.scenes(simulated), 9),
    ]
    out = job.work / "vehicle_window.onnx"
    make_window_network(sources, "grey", job.steps(GREY_STEPS), out, pretrained=not job.trial)
    return out


def polar_window(job: Job) -> Path:
    out = job.work / "polar_window.onnx"
    make_window_network(_polar_sources(job), "polar", job.steps(POLAR_STEPS), out)
    return out


def zeroed_window(job: Job) -> Path:
    """`polar_window` with Q = U = 0: the control by which polarisation's worth is measured."""

    def zeroed(scene: Scene) -> Scene:
        zeros = np.zeros_like(scene.planes.i)
        return replace(scene, planes=replace(scene.planes, q=zeros, u=zeros))

    sources = [replace(each, scenes=map(zeroed, each.scenes)) for each in _polar_sources(job)]
    out = job.work / "zeroed_window.onnx"
    make_window_network(sources, "polar", job.steps(POLAR_STEPS), out)
    return out


def _polar_sources(job: Job) -> list[Source]:
    sources = [Source("simulated mosaics", job.scenes(job.stills("mosaics", 600, seed=2)), 80)]
    for name, weight in ("thermal-msrs", 15), ("thermal-camel", 5):
        scenes = islice(job.scenes(f"{name}/train.json", AS_MOSAICS), 0, None, 2)
        sources.append(Source(f"{name}, as mosaics", scenes, weight, unpolarised=True))
    return sources
