"""Recipes of the paper's HOG and RBF SVMs."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from polar_vehicle_detection.recognition.descriptors.paper_hog import PaperHog
from polar_vehicle_detection.recognition.windows import Planes
from polar_vehicle_detection.training.recipes.job import Job, with_types
from polar_vehicle_detection.training.svm.card import write_card
from polar_vehicle_detection.training.svm.model import SvmTraining, thinned, train_window_svm
from polar_vehicle_detection.training.windows.sets import Batch, Sampling, sample_windows

THERMAL_SETS = ("thermal-msrs/train.json", "thermal-camel/train.json")
THERMAL_TERMS = (
    "MSRS (Tang et al., 2022; boxes from Lele-3/MSRS-detection-label) and CAMEL (Gebhardt and "
    "Wolf, 2018) state no terms."
)
TYPE_TERMS = (
    f"{THERMAL_TERMS} Their types are model-labelled. Road Vehicle Images (Ashfak Yeafi, 2021): "
    "DbCL 1.0. Zenodo record 6634554: CC BY 4.0."
)
# Few enough that the support vectors of both models fit in 5 MB.
VEHICLE_WINDOWS = 3000
VISIBLE_WINDOWS = {"visible-streets/train.json": 600, "visible-types/train": 240}


def paper_vehicle(job: Job) -> Path:
    sampling = Sampling(backgrounds=2)
    batches = [each for name in THERMAL_SETS for each in sample_windows(job.scenes(name), sampling)]
    # Every other picture is mirrored, so that traffic may come from either side.
    batches[1::2] = map(_mirrored, batches[1::2])
    batches = thinned(batches, "vehicle", VEHICLE_WINDOWS)
    return _train(job, "vehicle", batches, THERMAL_SETS, THERMAL_TERMS)


def paper_type(job: Job) -> Path:
    sampling, batches = Sampling(backgrounds=0), []
    for name in THERMAL_SETS:
        scenes = with_types(job.scenes(name), name.removesuffix(".json"))
        for batch in sample_windows(scenes, sampling):
            batches += [batch, _mirrored(batch)]
    for name, most in VISIBLE_WINDOWS.items():
        batches += thinned(list(sample_windows(job.scenes(name), sampling)), "type", most)
    return _train(job, "type", batches, (*THERMAL_SETS, *VISIBLE_WINDOWS), TYPE_TERMS)


def _mirrored(batch: Batch) -> Batch:
    planes = batch.scene.planes
    boxes = batch.boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (planes.size[0], 0) * 2
    return replace(batch, boxes=boxes, scene=replace(batch.scene, planes=Planes(planes.i[:, ::-1])))


def _train(
    job: Job,
    task: Literal["vehicle", "type"],
    batches: list[Batch],
    sources: tuple[str, ...],
    terms: str,
) -> Path:
    training = SvmTraining(task=task, grid="scaled" if job.trial else "paper", compact=True)
    trained = train_window_svm("paper-hog", PaperHog(), [batches.copy], training)
    out = job.work / f"paper_{task}.npz"
    trained.model.save(out)
    write_card(out, trained, sources, terms)
    return out
