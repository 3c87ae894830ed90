"""How near real frames come to being taken for a covered lens, or for swapped bytes.

python -m benchmarks.covered_lens DATA
"""

import sys
from itertools import islice
from pathlib import Path

import numpy as np

from polar_vehicle_detection.io.frames.images import grey
from polar_vehicle_detection.io.frames.sources import open_frames
from polar_vehicle_detection.pipeline.frame_faults import (
    MAX_NOISE_PEAK,
    are_bytes_swapped,
    scene_contrast,
)

SETS = ("*/train", "*/test", "*/frames", "*/*.mp4", "mosaics")
VIDEO_STEP = 10


def main(data):
    total, least = 0, np.inf
    for path in sorted(path for pattern in SETS for path in Path(data).glob(pattern)):
        if path.is_dir() and not any(path.glob("*.[jp][pn]g")):
            continue
        frames = islice(
            open_frames(path, as_stills=True), 0, None, 1 if path.is_dir() else VIDEO_STEP
        )
        pictures = (grey(frame.pixels) for frame in frames)
        found = np.array([(scene_contrast(one), are_bytes_swapped(one)) for one in pictures])
        total, least = total + len(found), min(least, found[:, 0].min())
        covered, swapped = np.sum(found[:, 0] < MAX_NOISE_PEAK), found[:, 1].sum()
        print(
            f"{path.relative_to(data)}: {len(found)} frames, least contrast "
            f"{found[:, 0].min():.1f} sigma, {covered} covered, {swapped:.0f} swapped"
        )
    print(f"{total} frames, least contrast {least:.1f} sigma")


if __name__ == "__main__":
    main(*sys.argv[1:])
