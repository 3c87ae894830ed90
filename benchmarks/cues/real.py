"""The thermal cue on real stills, and the polarimetric cue on them as unpolarised mosaics.

Usage: python -m benchmarks.cues.real DATA
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.common import print_table
from benchmarks.cues.data import real_stills
from benchmarks.cues.simulated import FALSE_RATE, at_false_rate, marked
from polar_vehicle_detection.evaluation.pixels import PixelCounts
from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.hypotheses.polar import PolarCue, PolarSettings
from polar_vehicle_detection.hypotheses.thermal import ThermalCue, ThermalSettings
from polar_vehicle_detection.io.frames.sources import open_frames
from polar_vehicle_detection.polarimetry.stage import StokesSettings, StokesStage
from polar_vehicle_detection.stamped import Frame

SETS = ("thermal-msrs", "thermal-m3fd")


def thermal_row(name, stills):
    cue = ThermalCue(ThermalSettings())
    white_hot, black_hot, by_global = PixelCounts(), PixelCounts(), PixelCounts()
    for picture, boxes in stills:
        for counts, pixels in ((white_hot, picture), (black_hot, 255 - picture)):
            counts.add_boxes(cue.process(Frame(0, pixels), Camera()).full_confidence(), boxes)
        by_global.add_boxes(picture, boxes)  # the grey level sweeps every global threshold
    rates = [at_false_rate(counts)[0] for counts in (white_hot, black_hot, by_global)]
    return [name, *marked(white_hot)[:2], *rates]


def unpolarised_row(name, pictures):
    stage, cue = StokesStage(StokesSettings(), (0, 135, 45, 90)), PolarCue(PolarSettings())
    found = [cue.process(stage.process(Frame(0, picture)), Camera()) for picture in pictures]
    marked_share = np.mean([each.mask().mean() for each in found])
    return [name, np.mean([not each.alive for each in found]), f"{marked_share:.6f}"]


def main(data):
    stills = {name: list(real_stills(data, name, "test")) for name in SETS}
    print_table(
        ["Thermal cue", "tpR", "fpR", f"tpR at fpR {FALSE_RATE}", "black-hot", "global threshold"],
        [thermal_row(name, each) for name, each in stills.items()],
    )
    pictures = {name: [picture for picture, _ in each] for name, each in stills.items()}
    pictures["thermal-drive"] = [f.pixels for f in open_frames(data / "thermal-drive/frames", 10)]
    print_table(
        ["Polarimetric cue", "Frames blind", "Pixels marked"],
        [unpolarised_row(name, each) for name, each in pictures.items()],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
