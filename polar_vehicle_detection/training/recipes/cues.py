"""Recipes of the cues' networks. Both start from one that has learnt real vehicles' shapes."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from polar_vehicle_detection.polarimetry.settings import StokesSettings
from polar_vehicle_detection.training.cues.crops import (
    Example,
    block_examples,
    polar_example,
    thermal_example,
)
from polar_vehicle_detection.training.cues.network import CueNetwork, export_cue, train_cue
from polar_vehicle_detection.training.recipes.job import AS_MOSAICS, Job
from polar_vehicle_detection.training.scenes import Scene, read_scenes

REAL_SETS = ("thermal-msrs", "thermal-camel", "visible-streets")
# Small crops learn shapes sooner; large ones learn a whole lorry and what surrounds it.
SMALL_CROP_PX, LARGE_CROP_PX = (160, 128), (224, 192)
SHAPE_STEPS, STEPS = 2500, 3200


def thermal_cue(job: Job) -> Path:
    msrs, camel, streets = real = _real_examples(job)
    simulated = list(map(thermal_example, _simulated(job)))
    batch = [simulated] * 4 + [msrs] * 3 + [camel + streets + block_examples(1, 400)]
    out, network = job.work / "thermal_cue.onnx", _shapes(job, *real)
    network = train_cue(network, batch, LARGE_CROP_PX, job.steps(STEPS), 4e-3, out)
    export_cue(network, "thermal", out, simulation_only=False)
    return out


def polar_cue(job: Job) -> Path:
    simulated = list(map(polar_example, _simulated(job)))
    # Real thermal frames hold no polarisation, so whatever their edges fake is no vehicle.
    unpolarised = [
        polar_example(scene, unpolarised=True)
        for name in REAL_SETS[:2]
        for scene in islice(job.scenes(f"{name}/train.json", AS_MOSAICS), 0, None, 8)
    ]
    batch = [simulated] * 7 + [unpolarised + block_examples(2, 600)]
    out, network = job.work / "polar_cue.onnx", _shapes(job, *_real_examples(job))
    network = train_cue(network, batch, LARGE_CROP_PX, job.steps(STEPS), 5e-3, out)
    export_cue(network, "polar", out, simulation_only=True)
    return out


def _shapes(
    job: Job, msrs: list[Example], camel: list[Example], streets: list[Example]
) -> CueNetwork:
    """Its finished checkpoint stays in the work folder, so the second cue need not train it."""
    batch, steps = [msrs] * 10 + [camel] * 2 + [streets] * 4, job.steps(SHAPE_STEPS)
    return train_cue(None, batch, SMALL_CROP_PX, steps, 6e-3, job.work / "shapes")


def _real_examples(job: Job) -> list[list[Example]]:
    return [list(map(thermal_example, job.scenes(f"{name}/train.json"))) for name in REAL_SETS]


def _simulated(job: Job) -> Iterator[Scene]:
    """Most are from the thesis's camera. Others have ideal analysers, or its Stokes method."""
    return chain(
        read_scenes(job.stills("cue-stills", 400, seed=3)),
        read_scenes(job.stills("cue-stills-ideal", 120, seed=4, ideal_analysers=True)),
        read_scenes(
            job.stills("cue-stills-thesis", 80, seed=6), stokes=StokesSettings(method="thesis")
        ),
    )
