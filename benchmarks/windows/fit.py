"""Rebuild the shipped paper_vehicle.npz and paper_type.npz: the paper's HOG and RBF SVMs.

Usage: python -m benchmarks.windows.fit DATA OUT [vehicle | type]
"""

import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.recognition.data import typed_scenes
from benchmarks.windows.paper import thinned
from polar_vehicle_detection.recognition.descriptors.paper_hog import PaperHog
from polar_vehicle_detection.recognition.windows.classifier import Planes
from polar_vehicle_detection.training.svm.card import figures, write_card
from polar_vehicle_detection.training.svm.model import SvmTraining, train_window_svm
from polar_vehicle_detection.training.windows.sets import Sampling, read_windows, sample_windows

THERMAL = ("thermal-msrs", "thermal-camel")
THERMAL_TERMS = (
    "MSRS (Tang et al., 2022; boxes from Lele-3/MSRS-detection-label) and CAMEL (Gebhardt and "
    "Wolf, 2018) state no terms."
)
TYPE_TERMS = (
    " Their types are model-labelled. Road Vehicle Images (Ashfak Yeafi, 2021): DbCL 1.0. "
    "Zenodo record 6634554: CC BY 4.0."
)
# Few enough that the support vectors of both models fit in 5 MB.
VEHICLE_WINDOWS = 3000
VISIBLE_WINDOWS = {"visible-streets/train.json": 600, "visible-types/train": 240}


def mirrored(batch):
    planes = batch.scene.planes
    boxes = batch.boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (planes.size[0], 0) * 2
    return replace(batch, boxes=boxes, scene=replace(batch.scene, planes=Planes(planes.i[:, ::-1])))


def vehicle_windows(data):
    batches = read_windows(
        [data / name / "train.json" for name in THERMAL], Sampling(backgrounds=2)
    )
    # Every other picture is mirrored, so that traffic may come from either side.
    batches = [mirrored(batch) if k % 2 else batch for k, batch in enumerate(batches)]
    return thinned(batches, "vehicle", VEHICLE_WINDOWS)


def type_windows(data):
    sampling, batches = Sampling(backgrounds=0), []
    for name in THERMAL:
        for batch in sample_windows(typed_scenes(data, name, "train"), sampling):
            batches += [batch, mirrored(batch)]
    for source, most in VISIBLE_WINDOWS.items():
        batches += thinned(list(read_windows([data / source], sampling)), "type", most)
    return batches


def main(data, out, *tasks):
    out.mkdir(parents=True, exist_ok=True)
    for task in tasks or ("vehicle", "type"):
        is_type = task == "type"
        batches = type_windows(data) if is_type else vehicle_windows(data)
        training = SvmTraining(task=task, grid="paper", compact=True)
        trained = train_window_svm("paper-hog", PaperHog(), [batches.copy], training)
        sources = [f"{name}/train.json" for name in THERMAL] + list(VISIBLE_WINDOWS) * is_type
        path = out / f"paper_{task}.npz"
        trained.model.save(path)
        write_card(path, trained, sources, THERMAL_TERMS + TYPE_TERMS * is_type)
        with path.with_suffix(".md").open("a") as card:
            card.write(f"\nRebuild it with `python -m benchmarks.windows.fit DATA OUT {task}`.\n")
        print(f"{path}: {figures(trained)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
