"""Remake the thesis's Table 7.1 and Figure 7.9 on the simulator, with the defaults beside them.

Usage: python -m benchmarks.cues.simulated WORK [SUITE]

The published methods are tuned on the `tune` suite, and all are scored on SUITE (`test`). WORK
keeps the rendered frames, and gets the figure, `cues_roc.png`.
"""

import sys
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.common import print_table
from benchmarks.cues.data import CONDITIONS, clips
from benchmarks.cues.published import METHODS, Tuner, levels, movement
from polar_vehicle_detection.evaluation.pixels import SIZE_NAMES, PixelCounts
from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.hypotheses.foreground import ForegroundSettings
from polar_vehicle_detection.hypotheses.fusion.stage import Fusion, FusionSettings
from polar_vehicle_detection.hypotheses.motion import MotionSettings
from polar_vehicle_detection.hypotheses.polar import PolarCue, PolarSettings
from polar_vehicle_detection.hypotheses.thermal import ThermalCue, ThermalSettings
from polar_vehicle_detection.pipeline.cues import cue_traits
from polar_vehicle_detection.polarimetry.stage import StokesSettings, StokesStage
from polar_vehicle_detection.stamped import Frame

FALSE_RATE = 0.008
CUES = ("polar", "thermal", "movement")
# The rows of Table 7.1: the cues, and t.
ROWS = (*(((cue,), 1) for cue in CUES), (CUES, 2), (CUES[:2], 2), (CUES, 3))
MIN_HEIGHT_PX, MAX_OCCLUDED_SHARE = 20, 0.1


def default_cues(clip):
    """Yield each scored frame's stamp, boxes, occluded shares and cues, in the order of `CUES`."""
    camera = clip.simulator.cameras["lwir"]
    stage = StokesStage(StokesSettings(), clip.simulator.settings.layout)
    moved = list(movement(clip, MotionSettings(), ForegroundSettings(), stage))
    for index, frame, boxes, occluded in clip.scored():
        stokes = stage.process(frame)
        polar = PolarCue(PolarSettings()).process(stokes, camera)
        thermal = ThermalCue(ThermalSettings()).process(Frame(frame.stamp_ns, stokes.i), camera)
        yield frame.stamp_ns, boxes, occluded, [(polar, None), (thermal, None), moved[index]]


class Defaults:
    """Pixel counts by (result, group of clips), and each clear vehicle's best candidate."""

    def __init__(self):
        self.counts = defaultdict(PixelCounts)
        self.overlaps, self.candidates = [], []

    def add(self, scene, stamp_ns, boxes, occluded, cues):
        fusion = Fusion(FusionSettings(), cue_traits())
        fused = fusion.process(stamp_ns, scene.size, cues).every
        moved, onto = cues[2]
        maps = {
            "polar": cues[0][0].full_confidence(),
            "thermal": cues[1][0].full_confidence(),
            "movement": onto.warp(moved.confidence, scene.size)[0]
            if onto
            else moved.full_confidence(),
            "polar + thermal": fusion.process(
                stamp_ns, scene.size, cues[:2]
            ).every.full_confidence(),
            "fused": fused.full_confidence(),
        }
        for name, confidence in maps.items():
            for group in ("all", scene.condition, scene.platform):
                self.counts[name, group].add_boxes(confidence, boxes)
        clear = (boxes[:, 3] - boxes[:, 1] >= MIN_HEIGHT_PX) & (occluded <= MAX_OCCLUDED_SHARE)
        self.overlaps.extend(iou(boxes[clear], fused.regions).max(axis=1, initial=0))
        self.candidates.append(len(fused.regions))

    def report(self):
        names = list(dict.fromkeys(name for name, _ in self.counts))
        print_table(
            ["Default", "tpR", "fpR", "Metric", f"tpR at fpR {FALSE_RATE}", *SIZE_NAMES],
            [
                [name, *marked(self.counts[name, "all"]), *at_false_rate(self.counts[name, "all"])]
                for name in names
            ],
        )
        groups = [*CONDITIONS, "moving", "static"]
        print_table(
            [f"tpR at fpR {FALSE_RATE}", *groups],
            [[name, *(at_false_rate(self.counts[name, g])[0] for g in groups)] for name in names],
        )
        overlaps = np.array(self.overlaps)
        print(
            f"Of {len(overlaps)} clear vehicles, the boxes cover {np.mean(overlaps >= 0.5):.3f} at "
            f"IoU 0.5 and {np.mean(overlaps >= 0.3):.3f} at IoU 0.3, with "
            f"{np.mean(self.candidates):.1f} a frame, and at most {max(self.candidates)}."
        )


def marked(counts):
    rates = counts.rates()
    return rates["true_positive_rate"], f"{rates['false_positive_rate']:.4f}", rates["metric"]


def at_false_rate(counts):
    """Return tpR at `FALSE_RATE`: overall, then for each size of vehicle."""
    return [roc.true_rate_at(FALSE_RATE) for roc in (counts.roc(), *counts.rocs_by_size().values())]


def measure_published(work, split):
    """Print Table 7.1. Return the counts of single cues' curves, and of each tuned vote."""
    tuner = Tuner()
    for clip in clips(work, "tune"):
        for boxes, found in levels(clip):
            tuner.add(boxes, found)
    rows = [
        [(tuner.best(cues, votes, method, limit), PixelCounts()) for limit in (None, FALSE_RATE)]
        for method in METHODS
        for cues, votes in ROWS
        if method == "local" or cues != ("movement",)
    ]
    curves = defaultdict(PixelCounts)
    curve_tolerance_px = rows[2][0][0].tolerance_px
    for clip in clips(work, split):
        for boxes, found in levels(clip):
            for (cue, kind), plane in found.items():
                if cue != "movement" or kind == curve_tolerance_px:
                    curves[cue, kind].add_boxes(plane, boxes)
            for row in rows:
                for tuned, counts in row:
                    counts.add_boxes(tuned.marks(found), boxes)

    def name(tuned):
        return " + ".join(tuned.cues) + ("" if tuned.cues == ("movement",) else f", {tuned.method}")

    def sizes(counts):
        return [each["true_positive_rate"] for each in counts.summary()["by_height"].values()]

    for aim, title in enumerate(("Least metric", f"Tuned for fpR {FALSE_RATE}")):
        print_table(
            [title, "t", "tpR", "fpR", "Metric", *SIZE_NAMES, "Thresholds"],
            [[name(t), t.votes, *marked(c), *sizes(c), t] for t, c in (row[aim] for row in rows)],
        )
    return curves, [pair for row in rows for pair in row if len(pair[0].cues) > 1]


def draw(path, curves, votes, defaults):
    colours = dict(zip((*CUES, "fused"), ("C0", "C3", "C2", "k"), strict=True))
    figure, axes = plt.subplots(figsize=(9, 5), layout="constrained")
    for name, colour in colours.items():
        counts = defaults.counts[name, "all"]
        roc, rates = counts.roc(), counts.rates()
        axes.plot(roc.false_rates[1:-1], roc.true_rates[1:-1], colour, label=f"default {name}")
        axes.plot(rates["false_positive_rate"], rates["true_positive_rate"], "o", color=colour)
    for (cue, kind), counts in curves.items():
        roc, style = counts.roc(), ":" if kind == "global" else "--"
        label = f"published {cue}" + (f", {kind}" if kind in METHODS else "")
        axes.plot(roc.false_rates[1:-1], roc.true_rates[1:-1], style, c=colours[cue], label=label)
    for marker, (cues, t) in zip("s^D", ROWS[3:], strict=True):
        rates = [c.rates() for tuned, c in votes if (tuned.cues, tuned.votes) == (cues, t)]
        points = (
            [each[key] for each in rates] for key in ("false_positive_rate", "true_positive_rate")
        )
        axes.plot(*points, marker, color="grey", label=f"published vote, {t} of {len(cues)}")
    axes.axvline(FALSE_RATE, color="grey", linewidth=0.5)
    axes.set(xscale="log", xlim=(1e-4, 1), ylim=(0, 1), xlabel="fpR", ylabel="tpR")
    axes.set_title("Vehicle pixels (simulated)")
    figure.legend(loc="outside right center")
    figure.savefig(path, dpi=100)


def main(work, split="test"):
    defaults = Defaults()
    for clip in clips(work, split):
        for frame in default_cues(clip):
            defaults.add(clip.simulator.settings, *frame)
    defaults.report()
    draw(work / "cues_roc.png", *measure_published(work, split), defaults)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
