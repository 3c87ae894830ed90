"""Recognition on real recordings: with and without the cues, black-hot, and read as mosaics.

python -m benchmarks.recognition.real DATA [stills] [sequences] [clips]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from benchmarks.recognition.data import LAYOUT, false_boxes, table_of
from polar_vehicle_detection import Detector
from polar_vehicle_detection.evaluation.average_precision import precision_recall
from polar_vehicle_detection.evaluation.matching import vehicles
from polar_vehicle_detection.evaluation.tracking import tracking_scores
from polar_vehicle_detection.io.frames.sources import open_frames
from polar_vehicle_detection.io.labels import read_labels
from polar_vehicle_detection.io.tables.boxes import BoxTable
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.offline import run_offline
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.recognition.weighing import CONFIDENT_SCORE
from polar_vehicle_detection.recognition.windows import BACKGROUND
from polar_vehicle_detection.training.scenes import read_scenes

THERMAL, MOSAIC = {"kind": "thermal"}, {"kind": "polarimeter", "layout": LAYOUT}
# Platform, kind, rate, the IoU of a match, and the lowest box that counts.
SEQUENCES = {
    "thermal-motorway": ("static", "thermal", 30, 0.3, 0),
    "visible-drive": ("moving", "visible", 10, 0.5, 25),
}


def stills(data):
    rows = []
    for name in ("thermal-msrs", "thermal-m3fd"):
        scenes = list(read_scenes(data / name / "test.json"))
        true_boxes = [scene.boxes[scene.labels != BACKGROUND] for scene in scenes]
        truth = table_of([(boxes, np.ones(len(boxes))) for boxes in true_boxes])
        for label, camera, cues in (
            ("no cues", THERMAL, ()),
            ("cues", THERMAL, None),
            ("as mosaics", MOSAIC, None),
        ):
            rig = Rig(cameras={"lwir": camera}, cues=cues, recognition={"min_score": 0.05})
            detect = Detector(min_score=rig.recognition.min_score, rig=rig)
            found = [detect(scene.planes.i) for scene in scenes]
            curve = precision_recall([(truth, table_of([(f.boxes, f.scores) for f in found]))])
            cut = np.flatnonzero(curve.scores >= CONFIDENT_SCORE)[-1]
            at_cut = curve.recall[cut], false_boxes(curve)[cut] / len(scenes)
            rows.append([name, label, curve.average_precision, *at_cut])
    print_table(["Stills", "Run", "AP50", "Recall", "False boxes a frame"], rows)


def run(frames, platform, kind, cues=None):
    """Return each frame's (boxes, scores), and the tracks."""
    rig = Rig(platform=platform, cameras={"camera": {"kind": kind}}, cues=cues)
    items = ((topics.raw("camera"), frame) for frame in frames)
    found = {topics.DETECTIONS: [], topics.TRACKS: []}
    for topic, item in run_offline(rig, items, found):
        found[topic].append(item)
    seen = [(n, track) for n, each in enumerate(found[topics.TRACKS]) for track in each.tracks]
    tracks = BoxTable.of(
        [n for n, _ in seen], [t.box for _, t in seen], ids=[t.id for _, t in seen]
    )
    return [(each.boxes, each.scores) for each in found[topics.DETECTIONS]], tracks


def sequences(data):
    rows = []
    for name, (platform, kind, rate_hz, min_iou, min_height_px) in SEQUENCES.items():
        truth = vehicles(read_labels(data / name / "truth.csv").table)
        frames = list(open_frames(data / name / "frames", rate_hz))
        for label, cues in (("no cues", ()), ("cues", None)):
            found, tracks = run(frames, platform, kind, cues)
            boxes, row = table_of(found), [name, label]
            for first in (0, len(frames) // 2):
                true, *results = (table[table.frames >= first] for table in (truth, boxes, tracks))
                curve = precision_recall([(true, results[0])], min_iou, min_height_px)
                scores = tracking_scores([(true, results[1])], min_iou, min_height_px)
                row += [curve.average_precision, scores.f]
            rows.append(row)
    print_table(["Sequence", "Run", "AP", "Track F", "Second half: AP", "Track F"], rows)


def clips(data):
    rows = []
    for name in ("people-only", "car-leaves"):
        white_hot = list(open_frames(data / "thermal-clips" / f"{name}.mp4"))
        black_hot = [replace(frame, pixels=255 - frame.pixels) for frame in white_hot]
        for label, frames in (("white-hot", white_hot), ("black-hot", black_hot)):
            found, tracks = run(frames, "static", "thermal")
            confident = sum((scores >= CONFIDENT_SCORE).sum() for _, scores in found)
            rows.append([name, label, len(frames), confident, len(set(tracks.ids)), len(tracks)])
    print_table(["Clip", "Run", "Frames", "Confident boxes", "Tracks", "Tracked boxes"], rows)


if __name__ == "__main__":
    for part in (stills, sequences, clips):
        if part.__name__ in (sys.argv[2:] or [part.__name__]):
            part(Path(sys.argv[1]))
