"""Compare simulated thermal frames with real ones: python -m benchmarks.simulator_realism DATA OUT.

Each measure ignores gain and offset. Vehicles are at least 20 px high in a frame 640 px wide. Each
is paired with empty windows of its size on its rows, which say how hard it is to tell from clutter.
"""

import sys
from itertools import islice
from pathlib import Path

import cv2
import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.cues.data import real_stills
from polar_vehicle_detection.geometry.boxes import intersections
from polar_vehicle_detection.simulation.simulator import Simulator
from polar_vehicle_detection.simulation.suites import suite

WIDTH, MIN_HEIGHT = 640, 20
MEASURES = ("contrast", "detail", "clutter contrast", "clutter detail")


def real_frames(data, name, step):
    for pixels, boxes in islice(real_stills(data, name, "train"), 0, None, step):
        if len(boxes):
            scale = WIDTH / pixels.shape[1]
            yield cv2.resize(pixels, None, fx=scale, fy=scale), boxes * scale, boxes * scale


def simulated_frames(condition: str, dolps: list):
    for name, settings in (*suite("tune").items(), *suite("train").items()):
        if name.startswith(condition):
            simulator = Simulator(settings.model_copy(update={"kind": "thermal"}))
            for time_s in (0, settings.duration_s):
                frame, truth = simulator.lwir(time_s)
                dolp = np.hypot(truth.stokes.q, truth.stokes.u) / truth.stokes.i
                dolps.append((dolp[truth.instances > 0], np.median(dolp[-60:])))
                clear = [vehicle.occluded_share < 0.5 for vehicle in truth.vehicles]
                yield frame.pixels, truth.boxes[clear], truth.boxes


def window_measures(pixels, edges, box):
    """Return the window's excess over its surround, in the surround's spread; and its edges."""
    x1, y1, x2, y2 = np.rint(box).astype(int).clip(0)
    margin = (y2 - y1) // 2
    inner = pixels[y1:y2, x1:x2]
    outer = pixels[max(y1 - margin, 0) : y2 + margin, max(x1 - margin, 0) : x2 + margin]
    count = outer.size - inner.size
    mean = (outer.sum() - inner.sum()) / count
    spread = np.sqrt(((outer**2).sum() - (inner**2).sum()) / count - mean**2)
    rows = edges[y1:y2]
    return (inner.mean() - mean) / spread, rows[:, x1:x2].mean() / rows.mean()


def measure(frames):
    random = np.random.default_rng(0)
    vehicles, clutter, pictures = [], [], []
    for raw, boxes, all_boxes in frames:
        pixels = cv2.GaussianBlur(raw.astype(float), (0, 0), 1.5)
        edges = np.hypot(*np.gradient(pixels))
        boxes = boxes[boxes[:, 3] - boxes[:, 1] >= MIN_HEIGHT]
        pictures += [raw] if len(boxes) else []
        for box in boxes:
            vehicles.append(window_measures(pixels, edges, box))
            shifts = random.uniform(-box[0], WIDTH - box[2], 8)
            windows = box + shifts[:, None] * (1, 0, 1, 0)
            covered = intersections(windows, all_boxes).sum(1) / np.prod(box[2:] - box[:2])
            clutter += [window_measures(pixels, edges, w) for w in windows[covered < 0.1][:3]]
    return np.array(vehicles), np.array(clutter), pictures


def main(data: Path, out: Path) -> None:
    dolps = {condition: [] for condition in ("day", "night", "overcast", "crossover")}
    sets = {
        "real, MSRS": measure(real_frames(data, "thermal-msrs", 2)),
        "real, CAMEL": measure(real_frames(data, "thermal-camel", 4)),
        **{f"simulated, {c}": measure(simulated_frames(c, found)) for c, found in dolps.items()},
    }
    print(f"| Frames | Vehicles | {' | '.join(MEASURES)} | AUC, contrast | AUC, detail |")
    _, plots = plt.subplots(1, 4, figsize=(18, 4), layout="tight")
    rows = []
    for name, (vehicles, clutter, pictures) in sets.items():
        cells = []
        for plot, title, values in zip(plots, MEASURES, (*vehicles.T, *clutter.T), strict=True):
            cells.append(
                "{1:.2f} ({0:.2f} to {2:.2f})".format(*np.percentile(values, [10, 50, 90]))
            )
            plot.ecdf(values, label=name, linestyle="-" if "real" in name else "--")
            plot.set(title=title, xlim=(-3, 4) if "contrast" in title else (0, 5))
        labels = np.arange(len(vehicles) + len(clutter)) < len(vehicles)
        cells += [f"{roc_auc_score(labels, s):.2f}" for s in abs(np.vstack([vehicles, clutter])).T]
        print(f"| {name} | {len(vehicles)} | {' | '.join(cells)} |")
        row = []
        for index in np.linspace(0, len(pictures) - 1, 5).astype(int):
            picture = cv2.resize(pictures[index], (384, 288), interpolation=cv2.INTER_AREA)
            low, high = np.percentile(picture, [5, 99.8])
            row.append(((picture - low) / (high - low) * 255).clip(0, 255).astype(np.uint8))
        rows.append(cv2.putText(np.hstack(row), name, (8, 22), 0, 0.7, 255, 2))
    print("\n| DoLP, % | Vehicles: median | 90th percentile | 99th | Near road |")
    for condition, found in dolps.items():
        on_vehicles, road = zip(*found, strict=True)
        levels = [*np.percentile(np.concatenate(on_vehicles), [50, 90, 99]), np.median(road)]
        print(f"| {condition} | {' | '.join(f'{100 * level:.2f}' for level in levels)} |")
    out.mkdir(parents=True, exist_ok=True)
    plots[0].legend()
    plt.savefig(out / "distributions.png")
    cv2.imwrite(str(out / "pictures.png"), np.vstack(rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
