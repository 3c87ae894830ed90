"""Processor time of each `pvd` command, start-up included, on a small input and on ten times that.

python -m benchmarks.speed.commands

All inputs are simulated or made up. Run it twice: the first run may wait for Numba.
"""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.command import pvd
from polar_vehicle_detection.io.bags.reader import BagReader

# Each command, and the unit of its input.
COMMANDS = {
    "--help": "",
    "simulate --out scene --duration-s {seconds} --rate-hz 10": "frames",
    "run scene/bag --rig scene/rig.yaml --out run": "frames",
    "stokes mosaics --layout 0,135,45,90 --out stokes": "frames",
    "detect pictures --out found.csv": "frames",
    "track boxes.csv --rig scene/rig.yaml --out tracks.csv": "hundreds of frames",
    "track boxes.csv --rig scene/rig.yaml --smooth --out smooth.csv": "hundreds of frames",
    "evaluate tracks tracks.csv smooth.csv": "hundreds of frames",
    "calibrate mount boxes.csv --rig scene/rig.yaml": "hundreds of frames",
    "calibrate polarimeter --flat 10 flat10 --flat 50 flat50 --layout 0,135,45,90 --out p.npz": (
        "frames of each"
    ),
}


def write_inputs(folder, count):
    """From the simulated scene, and beside it."""
    rng = np.random.default_rng(0)
    for name in ("mosaics", "pictures", "flat10", "flat50"):
        (folder / name).mkdir()
    for n, (_, frame) in enumerate(BagReader(folder / "scene/bag").items(["/lwir/image_raw"])):
        pictures = {"mosaics": frame.pixels, "pictures": cv2.blur(frame.pixels, (2, 2))}
        for celsius in (10, 50):
            pictures[f"flat{celsius}"] = rng.normal(5000 + 80 * celsius, 4, frame.pixels.shape)
        for name, pixels in pictures.items():
            cv2.imwrite(str(folder / name / f"{n:04}.png"), pixels.astype(np.uint16))
    # Four lanes of cars come nearer, each from 60 m to 20 m in 5 s.
    rows = []
    for frame, lane in np.ndindex(100 * count, 4):
        scale = 772 / (60 - 0.8 * ((frame + 13 * lane) % 50))
        corners = np.array([-7 + 4 * lane, 0.3, -5.2 + 4 * lane, 1.8]) * scale + (320, 256) * 2
        rows.append((frame, frame / 10, *corners + rng.normal(0, 0.3, 4), 0.9))
    header = "frame,time_s,x1,y1,x2,y2,score"
    np.savetxt(folder / "boxes.csv", rows, "%g", ",", header=header, comments="")


def seconds_of_each(count):
    with tempfile.TemporaryDirectory() as folder:
        for command in COMMANDS:
            yield pvd(*command.format(seconds=count / 10).split(), cwd=folder).processor_s
            if command.startswith("simulate"):
                write_inputs(Path(folder), count)


if __name__ == "__main__":
    print("| `pvd` | Unit | 10 units, s | 100 units, s |\n| --- | --- | --- | --- |")
    times = [list(seconds_of_each(count)) for count in (10, 100)]
    for (command, unit), small, large in zip(COMMANDS.items(), *times, strict=True):
        print(f"| `{command}` | {unit} | {small:.1f} | {large:.1f} |")
