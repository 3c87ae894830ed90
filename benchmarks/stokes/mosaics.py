"""Agreement with polanalyser on real mosaics away from edges.

python -m benchmarks.stokes.mosaics DATA
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import polanalyser

from polar_vehicle_detection.polarimetry import stokes

SONY = (90, 45, 135, 0)
MOSAICS = {
    "sony-fruit.png": SONY,
    "sony-filters.png": SONY,
    "polarcam-street.tiff": (45, 0, 90, 135),
}


def peer(raw, layout):
    # polanalyser returns the cell's pixels in the order 3, 1, 0, 2.
    angles = np.radians(np.take(layout, [3, 1, 0, 2]))
    s = polanalyser.calcLinearStokes(polanalyser.demosaicing(raw), angles)
    with np.errstate(invalid="ignore", divide="ignore"):
        return s, polanalyser.cvtStokesToDoLP(s), polanalyser.cvtStokesToAoLP(s)


def ours(raw, layout):
    result = stokes(raw, layout)
    return result, result.dolp, result.aolp


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    for name, layout in MOSAICS.items():
        raw = cv2.imread(str(data / "mosaics" / name), cv2.IMREAD_ANYDEPTH)
        s, plain_dolp, _ = peer(raw, layout)
        result, dolp, aolp = ours(raw, layout)
        # Averaged over 7x7, so that polanalyser's own noise does not count as disagreement.
        i, q, u = np.moveaxis(cv2.blur(s, (7, 7)), 2, 0)
        slope, degree = np.hypot(*np.gradient(i)) / i.clip(1), np.hypot(q, u) / i.clip(1)
        flat = result.valid & (slope < np.median(slope)) & (i > 0.05 * i.max())
        turn = np.angle(np.exp(2j * aolp) * (q - 1j * u))[flat & (degree > 0.05)] / 2
        print(
            f"{name}: median difference in DoLP {np.median(np.abs(dolp - degree)[flat]):.4f} "
            f"(signed {np.median((dolp - degree)[flat]):.4f}, "
            f"unaveraged {np.median(np.abs(dolp - plain_dolp)[flat]):.4f}), "
            f"in AoLP {np.degrees(np.median(np.abs(turn))):.2f} deg; "
            f"valid {result.valid.mean():.1%}"
        )


if __name__ == "__main__":
    main()
