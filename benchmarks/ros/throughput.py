"""Rate, latency and memory of the nodes, with the thesis's cameras simulated at full rate.

python -m benchmarks.ros.throughput [default|each] [LWIR_HZ]

`default` is the default launch at 100 Hz, and `each` a process for each node at 50 Hz. The cameras
and the reader of the results run on the same machine, and take their share of it.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmarks.ros.bench import Clip, memory_mb, running
from polar_vehicle_detection.simulation.suites import DEMO

RATES_HZ = {"default": 100, "each": 50}
WARM_UP_S, DURATION_S = 5, 20


def measure(mode, rate_hz):
    cameras = {"rate_hz": rate_hz, "visible_rate_hz": 30, "visible_size": (1024, 768)}
    clip = Clip(DEMO.model_copy(update=cameras | {"duration_s": 1.0}))
    with tempfile.TemporaryDirectory() as work, running(clip, Path(work), mode == "each") as both:
        (bench, nodes), packets = both, clip.live()
        bench.play_until_tracked(packets)
        bench.play(packets, WARM_UP_S)
        before, first_ns = dict(bench.statuses), time.time_ns()
        bench.play(packets, DURATION_S)
        after, last_ns = dict(bench.statuses), time.time_ns()
        bench.play(packets, 1)
        memory = [memory_mb(nodes, field) for field in ("Pss", "Rss")]

    def rate_hz_of(stamps_ns):
        return sum(first_ns <= stamp_ns < last_ns for stamp_ns in stamps_ns) / DURATION_S

    answers = np.array([a[:3] for a in bench.answers if first_ns <= a.stamp_ns < last_ns])
    latencies_ms, ages_ms = ((answers[:, k] - answers[:, k + 1]) / 1e6 for k in (0, 1))
    print(f"\n{mode}, {rate_hz:g} Hz")
    rows = [
        [
            name,
            (int(now["frames"]) - int(before[name]["frames"])) / DURATION_S,
            now["processing_ms"],
        ]
        for name, now in after.items()
    ]
    print(tabulate(rows, ["Stage", "Frames a second, within 5%", "Last frame, ms"], "github"))
    halves = ", then ".join(f"{np.median(half):.0f}" for half in np.array_split(latencies_ms, 2))
    print(
        f"Tracks for {rate_hz_of(answers[:, 1]) / rate_hz:.1%} of frames; "
        f"recognition at {rate_hz_of(bench.detected_ns):.1f} Hz.\n"
        f"Latency: median {halves} ms; 99th percentile {np.percentile(latencies_ms, 99):.0f} ms.\n"
        f"Age of the detections: 99th percentile {np.percentile(ages_ms, 99):.0f} ms.\n"
        f"Resident memory: {memory[0]:.0f} MB, or {memory[1]:.0f} if each counts shared pages."
    )


if __name__ == "__main__":
    for mode in sys.argv[1:2] or RATES_HZ:
        measure(mode, float(sys.argv[2]) if sys.argv[2:] else RATES_HZ[mode])
