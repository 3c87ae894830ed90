"""From labelled pictures to a detector's model file and its card."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation.average_precision import ap50
from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.recognition.contrast import SCALES_PX
from polar_vehicle_detection.recognition.detector import Detector
from polar_vehicle_detection.training.augment import vary_camera
from polar_vehicle_detection.training.detector.crops import Example
from polar_vehicle_detection.training.detector.examples import split_examples
from polar_vehicle_detection.training.detector.mobilenet import WEIGHTS
from polar_vehicle_detection.training.detector.train import train_detector
from polar_vehicle_detection.training.export import export_onnx
from polar_vehicle_detection.training.scenes import Source

MAX_CALIBRATION_PICTURES = 90
WEAKEST_RAW_SCORE = 0.25
MIN_BOXES_TO_CALIBRATE = 20


def make_detector(
    sources: Sequence[Source], steps: int, seed: int, out: Path, start: Path | None
) -> float:
    """Train, calibrate and save a detector. Return its AP50 on the held-out pictures."""
    sets, held = zip(*(split_examples(s.name, s.scenes) for s in sources), strict=True)
    weights = [source.weight for source in sources]
    if not any(len(example.boxes) for example in held[0]):
        raise InputError(
            f"{sources[0].name} has too few pictures with vehicles to hold out a tenth"
        )
    checkpoint = out.with_suffix(".checkpoint")
    network = train_detector(sets, weights, steps, checkpoint, seed, start)

    def detect(held_out: Sequence[Example], min_score: float) -> tuple[Sequence[np.ndarray], ...]:
        example = torch.zeros(1, len(SCALES_PX), 64, 64)
        export_onnx(network, example, ["logits", "sides"], {"pvd_kind": "detector"}, out)
        detector = Detector(out)
        return tuple(zip(*(detector.detect(e.image, min_score) for e in held_out), strict=True))

    # Scores must hold on other cameras too, so they are calibrated on pictures made to differ.
    rng = np.random.default_rng(seed)
    varied = [
        replace(example, image=vary_camera(example.image, rng))
        for examples in held
        for example in examples[:: len(examples) // MAX_CALIBRATION_PICTURES + 1]
    ]
    network.rescale_scores(*_calibration(varied, *detect(varied, WEAKEST_RAW_SCORE)))
    score = ap50([example.boxes for example in held[0]], *detect(held[0], 0.01))

    rows = "".join(
        f"| {source.name} | {len(examples)} | {source.weight / sum(weights):.0%} |\n"
        for source, examples in zip(sources, sets, strict=True)
    )
    out.with_suffix(".md").write_text(
        f"# {out.name}\n\nA vehicle detector: {WEIGHTS}, trained for {steps} steps from "
        f"{start.name if start else 'ImageNet weights'}, with seed {seed}.\n\n"
        f"| Labels | Pictures | Share of crops |\n|---|---|---|\n{rows}\n"
        f"AP50 is {score:.3f} on {len(held[0])} pictures held out from the first set. Scores are "
        "calibrated on a held-out tenth of every set.\n"
        "The terms of these data sets apply to the model.\n",
        encoding="utf-8",
    )
    checkpoint.unlink()
    return score


def _calibration(
    examples: Sequence[Example], boxes: Sequence[np.ndarray], scores: Sequence[np.ndarray]
) -> tuple[float, float]:
    """Platt scaling: the line in log odds that makes a score the chance of being a vehicle."""
    is_vehicle = np.concatenate(
        [
            iou(found, e.boxes).max(axis=1, initial=0) >= 0.5
            for e, found in zip(examples, boxes, strict=True)
        ]
    )
    if min(is_vehicle.sum(), (~is_vehicle).sum()) < MIN_BOXES_TO_CALIBRATE:
        return 1.0, 0.0
    odds = logit(np.concatenate(scores))[:, None]
    line = LogisticRegression().fit(odds, is_vehicle, np.full(len(odds), 100))  # barely penalised
    return float(line.coef_[0, 0]), float(line.intercept_[0])
