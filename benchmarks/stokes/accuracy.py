"""Error of the Stokes reconstruction beside polanalyser's, on real thermal frames.

    python -m benchmarks.stokes.accuracy DATA [--split train] [--picture sheet.png]

The intensity is real. The polarisation is made up, and so known: patches 4 to 96 pixels wide at
1% to 6% DoLP. Half of them lie anywhere, and half are cut out along the picture's own edges.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import polanalyser

from polar_vehicle_detection.polarimetry import stokes
from polar_vehicle_detection.polarimetry.stage import StokesSettings

LAYOUT = (90, 45, 135, 0)  # the only one that polanalyser reads
SIZES_PX = (96, 48, 24, 12, 8, 6, 4)
BORDER = np.s_[4:-4, 4:-4]  # OpenCV leaves the outermost pixels unfinished
FOLDERS = {
    "train": ["thermal-msrs/train", "thermal-drive/frames"],
    "test": ["thermal-msrs/test", "thermal-m3fd/test", "thermal-drive/frames"],
}


def intensities(data, folder, split, count):
    paths = sorted((data / folder).iterdir())
    if "drive" in folder:
        paths = paths[: len(paths) // 2] if split == "train" else paths[len(paths) // 2 :]
    for path in paths[:: len(paths) // count][:count]:
        picture = cv2.imread(str(path), cv2.IMREAD_ANYDEPTH)
        # These cameras' offsets are unknown. Cold sky to hot metal is about a factor of three.
        yield np.interp(picture, (picture.min(), picture.max()), (8000, 24000))


def patches(intensity, rng, strength):
    """Return Q / I + j U / I, and each patch's kind, window, mask and value."""
    truth, taken, placed = np.zeros(intensity.shape, complex), np.zeros(intensity.shape, bool), []
    soft = cv2.GaussianBlur(intensity, (0, 0), 1)
    for size in SIZES_PX:
        for attempt in range(4 if size > 48 else 10):
            y, x = (rng.integers(8, extent - size - 8) for extent in intensity.shape)
            window = np.s_[y : y + size, x : x + size]
            if taken[y - 4 : y + size + 4, x - 4 : x + size + 4].any():
                continue
            mask = np.ones((size, size), bool)
            if attempt % 2 and size >= 24:
                mask = soft[window] > soft[window].mean()
            elif attempt % 2:
                # Small objects are rarely found by chance, so this one brings its own warmth.
                intensity[window] += 2 * soft.std() * rng.uniform(0.25, 1)
            value = strength * rng.uniform(0.01, 0.06) * np.exp(2j * np.pi * rng.random())
            truth[window][mask], taken[window] = value, True
            placed.append(((size, attempt % 2), window, mask, value))
    return truth, placed


def mosaic_of(intensity, truth, sigma, rng):
    angles = np.radians(np.tile(np.reshape(LAYOUT, (2, 2)), np.array(intensity.shape) // 2))
    reading = intensity * (1 + (truth * np.exp(-2j * angles)).real) / 2
    return np.rint(reading + rng.normal(0, sigma, reading.shape)).astype(np.uint16)


def peer(raw, code):
    images = polanalyser.demosaicing(raw, code)
    s = polanalyser.calcLinearStokes(images, np.radians([0, 45, 90, 135]))
    return (s[..., 1] + 1j * s[..., 2]) / np.maximum(s[..., 0], 1)


def estimates(raw):
    """Return Q / I + j U / I by each method, and our default result."""
    found = {
        "bilinear": peer(raw, polanalyser.COLOR_PolarMono),
        "edge-aware": peer(raw, polanalyser.COLOR_PolarMono_EA),
    }
    # OpenCV's VNG takes 8 bits only, so it gets the frame stretched to that range.
    low, step = raw.min(), np.ptp(raw) / 255
    images = polanalyser.demosaicing(
        np.rint((raw - low) / step).astype(np.uint8), polanalyser.COLOR_PolarMono_VNG
    )
    i0, i45, i90, i135 = (image * step + low for image in images)
    found["VNG"] = 2 * ((i0 - i90) + 1j * (i45 - i135)) / (i0 + i45 + i90 + i135)
    plain = found["bilinear"]
    found["blurred"] = cv2.GaussianBlur(plain.real, (0, 0), 2) + 1j * cv2.GaussianBlur(
        plain.imag, (0, 0), 2
    )
    thesis = stokes(raw, LAYOUT, settings=StokesSettings(method="thesis"))
    ours = stokes(raw, LAYOUT)
    found["thesis"], found["ours"] = ((s.q + 1j * s.u) / s.i for s in (thesis, ours))
    return found, ours


def scenes(data, folder, split, count, noise_share, strength):
    rng = np.random.default_rng([len(folder), split == "test"])
    for intensity in intensities(data, folder, split, count):
        truth, placed = patches(intensity, rng, strength)
        sigma = noise_share * intensity.mean() / 2
        yield intensity, truth, placed, mosaic_of(intensity, truth, sigma, rng)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=FOLDERS, default="test")
    parser.add_argument("--frames", type=int, default=6)
    parser.add_argument("--strength", type=float, default=1, help="multiplies each patch's DoLP")
    parser.add_argument("--picture", type=Path, help="save truth, polanalyser and ours")
    args = parser.parse_args()
    kept = defaultdict(lambda: defaultdict(list))
    for folder in FOLDERS[args.split]:
        for noise_share in (0, 0.005):
            squares, scores = defaultdict(list), []
            for intensity, truth, placed, raw in scenes(
                args.data, folder, args.split, args.frames, noise_share, args.strength
            ):
                found, ours = estimates(raw)
                for name, estimate in found.items():
                    squares[name].append(np.mean(np.abs(estimate - truth)[BORDER] ** 2) / 2)
                    for kind, window, mask, value in placed:
                        kept[name][kind].append((estimate[window][mask].mean() / value).real)
                error = (found["ours"] - truth) * intensity / ours.noise.repeat(2, 0).repeat(2, 1)
                clear = cv2.erode((truth == 0).astype(np.uint8), np.ones((7, 7))) > 0
                scores.append(np.concatenate([error.real[clear], error.imag[clear]])[::7])
            rms = {name: 100 * np.sqrt(np.mean(values)) for name, values in squares.items()}
            best = min(rms["bilinear"], rms["edge-aware"], rms["VNG"])
            z = np.concatenate(scores)
            print(
                f"{folder}, noise {noise_share:.1%}: RMS in % "
                + ", ".join(f"{name} {value:.3f}" for name, value in rms.items())
                + f"; ratio {rms['ours'] / best:.2f}; error / noise: RMS {z.std():.2f},"
                f" beyond 4 {np.mean(np.abs(z) > 4):.3%}"
            )
    for name in ("bilinear", "blurred", "ours"):
        for shared, edges in enumerate(("edges of their own", "on intensity edges")):
            shares = (f"{size} px {np.mean(kept[name][size, shared]):.2f}" for size in SIZES_PX)
            print(f"Share of polarisation kept, {name}, {edges}: {', '.join(shares)}")
    if args.picture:
        tiles = [truth.real, found["bilinear"].real, found["ours"].real]
        sheet = np.hstack([np.clip(128 + 2500 * tile, 0, 255) for tile in tiles])
        cv2.imwrite(str(args.picture), sheet.astype(np.uint8))


if __name__ == "__main__":
    main()
