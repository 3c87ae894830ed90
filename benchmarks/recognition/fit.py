"""Rebuild a shipped window network, as WORK/NAME.onnx. It resumes if interrupted.

python -m benchmarks.recognition.fit vehicle_window DATA WORK [MORE_STREETS.json]
python -m benchmarks.recognition.fit polar_window DATA WORK
python -m benchmarks.recognition.fit zeroed_window DATA WORK  # polar_window with Q = U = 0
"""

import sys
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import torch

from benchmarks.recognition.data import AS_MOSAICS, msrs_validation_names, typed_scenes, zeroed
from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.stills import write_stills
from polar_vehicle_detection.training.scenes import Source, read_scenes
from polar_vehicle_detection.training.windows.model import make_window_network

GREY_STEPS, POLAR_STEPS = 8000, 5000


def simulated(work, kind, seed, count):
    folder = work / f"simulated-{kind}"
    if not (folder / "images.json").exists():
        write_stills(SceneSettings(kind=kind, seed=seed), count, folder)
    return read_scenes(folder / "images.json")


def grey_sources(data, work, more_streets):
    streets = chain(*map(read_scenes, [data / "visible-streets/train.json", *more_streets]))
    msrs = typed_scenes(data, "thermal-msrs", "train")
    return [
        Source("thermal-msrs", msrs, 32, held_out_names=msrs_validation_names(data)),
        Source("thermal-camel", typed_scenes(data, "thermal-camel", "train"), 8),
        Source("visible streets", streets, 30),
        Source("visible-types/train", read_scenes(data / "visible-types/train"), 15),
        Source("visible-types/extra", read_scenes(data / "visible-types/extra"), 6),
        Source("simulated thermal stills", simulated(work, "thermal", 1, 160), 9),
    ]


def polar_sources(data, work):
    def as_mosaics(name, step):
        return islice(read_scenes(data / name / "train.json", AS_MOSAICS), 0, None, step)

    return [
        Source("simulated mosaics", simulated(work, "polarimeter", 2, 600), 80),
        Source("thermal-msrs, as mosaics", as_mosaics("thermal-msrs", 2), 15, unpolarised=True),
        Source("thermal-camel, as mosaics", as_mosaics("thermal-camel", 2), 5, unpolarised=True),
    ]


def main(name, data, work, *more_streets):
    torch.set_flush_denormal(True)
    work.mkdir(parents=True, exist_ok=True)
    out = work / f"{name}.onnx"
    if name == "vehicle_window":
        return make_window_network(grey_sources(data, work, more_streets), "grey", GREY_STEPS, out)
    sources = polar_sources(data, work)
    if name == "zeroed_window":
        sources = [
            replace(source, scenes=(replace(s, planes=zeroed(s.planes)) for s in source.scenes))
            for source in sources
        ]
    return make_window_network(sources, "polar", POLAR_STEPS, out)


if __name__ == "__main__":
    print(main(sys.argv[1], *map(Path, sys.argv[2:])))
