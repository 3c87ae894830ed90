"""F-measure of the foreground cue on `static-highway` in grey, beside OpenCV's models.

Usage: python -m benchmarks.cues.foreground DATA
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from polar_vehicle_detection.hypotheses.foreground import ForegroundCue, ForegroundSettings
from polar_vehicle_detection.stamped import Frame

INTERVAL_NS = 33_333_333
PAPER = {"method": "paper", "threshold_sigmas": 3}  # the best on the first half


def load(data):
    """Return the frames, and the labels of those that have any, by index."""
    folder = data / "static-highway"
    files = sorted((folder / "frames").iterdir())
    frames = [Frame(n * INTERVAL_NS, cv2.imread(str(file), 0)) for n, file in enumerate(files)]
    truth = [folder / "truth" / f"{file.stem}.png" for file in files]
    return frames, {n: cv2.imread(str(file), 0) for n, file in enumerate(truth) if file.exists()}


def count_pixels(mask, labels):
    """Return hits, false alarms and misses. Shadows are background."""
    moving, still = labels == 255, labels <= 50
    return [np.count_nonzero(area) for area in (mask & moving, mask & still, ~mask & moving)]


def f_measure(counts):
    hits, false_alarms, misses = np.sum(counts, axis=0)
    return 2 * hits / (2 * hits + false_alarms + misses)


def opencv_conjunction():
    mixture, gmg = cv2.createBackgroundSubtractorMOG2(), cv2.bgsegm.createBackgroundSubtractorGMG()
    # In grey, MOG2 takes every dark vehicle for a shadow, so its shadows count as foreground.
    return lambda frame: (mixture.apply(frame.pixels) > 0) & (gmg.apply(frame.pixels) > 0)


def cue(**settings):
    stage = ForegroundCue(ForegroundSettings(**settings))
    return lambda frame: stage.process(frame).mask()


def disturbed(frames):
    """Return 16-bit frames with gain jumps, a pixel of sway and a 1.5 s shutter freeze.

    The sway is under the labels' ignored margin, and the freeze ends before they begin.
    """
    random, result = np.random.default_rng(0), []
    for n, frame in enumerate(frames):
        if n % 40 == 0:
            gain, offset = random.uniform(20, 40), random.uniform(2000, 6000)
        sway = np.column_stack([np.eye(2), np.sin(n * np.array([0.5, 0.37]))])
        pixels = frame.pixels.astype(np.float32)
        pixels = cv2.warpAffine(pixels, sway, pixels.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        pixels = result[-1].pixels if 170 <= n < 215 else (gain * pixels + offset).astype(np.uint16)
        result.append(Frame(frame.stamp_ns, pixels))
    return result


def main(data):
    frames, labels = load(data)
    shaken = disturbed(frames)
    for name, method, sequence in (
        ("OpenCV MOG2 and GMG", opencv_conjunction(), frames),
        ("paper", cue(**PAPER), frames),
        ("default", cue(), frames),
        ("paper, disturbed", cue(**PAPER), shaken),
        ("default, disturbed", cue(), shaken),
    ):
        counts = []
        for n, frame in enumerate(sequence):
            mask = method(frame)
            if n in labels:
                counts.append(count_pixels(mask, labels[n]))
        print(
            f"{name:20} F whole: {f_measure(counts):.3f}"
            f"  second half: {f_measure(counts[len(counts) // 2 :]):.3f}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
