"""From pixels to tracks on a fixed thermal camera, with default settings.

python -m benchmarks.tracking.motorway DATA OUT
"""

import sys
from pathlib import Path

from benchmarks.common import pvd
from polar_vehicle_detection.evaluation.tracking import tracking_scores
from polar_vehicle_detection.io.labels import read_labels

RIG = "platform: static\ncameras:\n  lwir: {kind: thermal, rate_hz: 30}\n"
MIN_IOU = 0.3
HALF = 197


def scores(truth, tracks, first, last):
    pair = [table[(table.frames >= first) & (table.frames < last)] for table in (truth, tracks)]
    found = tracking_scores([pair], MIN_IOU)
    return f"F {found.f:.3f} (P {found.precision:.3f}, R {found.recall:.3f}), IDF1 {found.idf1:.3f}"


def main(data, out):
    folder, out = Path(data) / "thermal-motorway", Path(out)
    out.mkdir(parents=True, exist_ok=True)
    (out / "rig.yaml").write_text(RIG)
    pvd("run", folder / "frames", "--rig", out / "rig.yaml", "--out", out / "run", "--overwrite")
    truth, tracks = (read_labels(p).table for p in (folder / "truth.csv", out / "run/tracks.csv"))
    print("whole:", scores(truth, tracks, 0, 2 * HALF))
    print("second half:", scores(truth, tracks, HALF, 2 * HALF))


if __name__ == "__main__":
    main(*sys.argv[1:])
