"""The Stokes row of `make bench`."""

import os
from functools import partial

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.speed.common import Line, data_folder, repeated
from benchmarks.stokes.accuracy import BORDER, LAYOUT, intensities, mosaic_of, patches
from benchmarks.stokes.mosaics import ours, peer


def compare(name, raw, truth=None):
    (result, dolp, _), our_s = repeated(partial(ours, raw, LAYOUT), 1)
    (s, _, _), peer_s = repeated(partial(peer, raw, LAYOUT), 1)
    if truth is None:
        # Averaged over 7x7, so that polanalyser's own noise does not count as disagreement.
        i, q, u = np.moveaxis(cv2.blur(s, (7, 7)), 2, 0)
        apart = np.median(np.abs(dolp - np.hypot(q, u) / i.clip(1)))
        return Line(name, our_s, peer_s, f"median difference in DoLP {apart:.3f}", apart < 0.01)
    mine, theirs = (
        100 * np.sqrt(np.mean(np.abs((q + 1j * u) / i - truth)[BORDER] ** 2) / 2)
        for i, q, u in ((result.i, result.q, result.u), np.moveaxis(s, 2, 0))
    )
    outputs = f"RMS error {mine:.2f}% / {theirs:.2f}%"
    return Line(name, our_s, peer_s, outputs, mine <= theirs / 2)


def stokes(options):
    data_folder(options, "thermal-drive")
    intensity = next(intensities(options.data, "thermal-drive/frames", "test", 1))
    rng = np.random.default_rng(0)
    intensity = cv2.resize(intensity, (640, 512))
    truth, _ = patches(intensity, rng, 1)
    raw = mosaic_of(intensity, truth, 0.005 * intensity.mean() / 2, rng)
    yield compare("640x512, 14 bits, made from a real thermal frame", raw, truth)

    raw = cv2.imread(str(data_folder(options, "mosaics") / "sony-fruit.png"), cv2.IMREAD_ANYDEPTH)
    yield compare("2448x2048, 8 bits, real", raw)
    if options.threads == 1 and (cores := os.cpu_count()) > 1:
        cv2.setNumThreads(cores)
        with threadpool_limits(cores):
            yield compare(f"the same, both on {cores} threads", raw)
