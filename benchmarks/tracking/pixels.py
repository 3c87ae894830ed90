"""The whole system on a simulated suite: from pixels to ranges, with default settings.

python -m benchmarks.tracking.pixels WORK [test|tune]
"""

import sys
from pathlib import Path

from tabulate import tabulate

from benchmarks.common import pvd
from polar_vehicle_detection.evaluation.position import position_errors
from polar_vehicle_detection.io.labels import read_labels
from polar_vehicle_detection.pipeline.rig import load_rig
from polar_vehicle_detection.runs.run import run_recording

KEYS = ("boxes", "range_error_m", "range_bias_m", "median_velocity_error_mps")
MAX_RANGE_M = 80


def main(work, split="test"):
    scenes = Path(work) / split
    pvd("simulate", "--scene", split, "--out", scenes)
    for platform in ("moving", "mast"):
        pairs = []
        for clip in sorted(scenes.glob(f"*-{platform}-*")):
            rig = load_rig(clip / "rig.yaml")
            run_recording([str(clip / "bag")], rig, clip / "run")
            pairs.append([read_labels(clip / n).table for n in ("truth.csv", "run/tracks.csv")])
        camera_xy_m = rig.cameras[rig.primary].mount.xyz_m[:2]
        found = position_errors(pairs, 0.5, MAX_RANGE_M, camera_xy_m).summary()
        groups = {"all": found, **found["by_distance"]}
        rows = [[name, *(group.get(key) for key in KEYS)] for name, group in groups.items()]
        print(tabulate(rows, [platform, *KEYS], "github", floatfmt=".2f"))
        print(f"Inside the 95% interval: {found['range_uncertainty']['inside_95']:.1%}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
