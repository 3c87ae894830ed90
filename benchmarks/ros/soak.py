"""Drive the real nodes with seeded faults, and check that they last and recover.

python -m benchmarks.ros.soak [--minutes 30] [--seed 0] [--process-per-node]
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from rclpy.serialization import serialize_message
from tabulate import tabulate

from benchmarks.ros.bench import PRIMARY, START_PATIENCE_S, Clip, memory_mb, running
from polar_vehicle_detection.nodes.conversions import to_message
from polar_vehicle_detection.simulation.suites import DEMO
from polar_vehicle_detection.stamped import NS_PER_S

SCENE = DEMO.model_copy(update={"rate_hz": 10, "visible_rate_hz": 10})
KILL = "node killed"
FAULTS = (
    *("dropped", "repeated", "frozen", "reordered", "corrupt", "clock forward", "clock back"),
    *("lwir unplugged", "visible unplugged", KILL),
)
# A new process would hide a leak, so nodes are killed only during the warm-up.
WARM_UP_SHARE = 1 / 3
MAX_RECOVERY_S, MAX_GROWTH = 1.0, 0.05


@dataclass
class Result:
    recoveries_s: dict = field(default_factory=lambda: defaultdict(list))
    memory_mb: list = field(default_factory=list)  # after each fault, once warm
    crashes: int = 0
    not_finite: int = 0


def corrupt_contents(frame, rng):
    """Return images that are short, mislabelled, of another size, noise, blank and not finite."""
    pixels = frame.pixels
    spoilt = [
        *(pixels, pixels, pixels[:-3, :-1].copy(), rng.integers(0, 2**16, pixels.shape, np.uint16)),
        *(0 * pixels, np.float32(rng.choice([np.nan, np.inf, 1e38, -1], pixels.shape))),
    ]
    messages = [to_message(replace(frame, pixels=each), "camera") for each in spoilt]
    messages[0].data, messages[1].encoding = messages[0].data[:-1], "bogus"
    return list(map(serialize_message, messages))


class Faults:
    """The clip's packets, on a clock that can jump."""

    def __init__(self, clip, rng):
        self._live, self._rng, self._clock_ns = clip.live(), rng, 0
        self._corrupt = corrupt_contents(clip.first_items[PRIMARY], rng)

    def __next__(self):
        packet = next(self._live)
        return packet._replace(stamp_ns=packet.stamp_ns + self._clock_ns)

    def spoilt(self, fault, duration_s):
        rng, held, end_s = self._rng, {}, time.monotonic() + duration_s
        if fault.startswith("clock"):
            self._clock_ns += round(rng.uniform(1, 60) * NS_PER_S) * (-1 if "back" in fault else 1)
            return
        while time.monotonic() < end_s:
            packet = next(self)
            is_image = packet.topic.endswith("image_raw")
            if fault.endswith("unplugged"):
                yield from [packet] * (not packet.topic.startswith(fault.split()[0]))
            elif fault == "dropped":
                yield from [packet] * (rng.random() < 0.4)
            elif fault == "repeated":
                yield from [packet] * rng.integers(1, 4)
            elif fault == "frozen" and is_image:
                yield packet._replace(content=held.setdefault(packet.topic, packet).content)
            elif fault == "corrupt" and is_image and rng.random() < 0.7:
                yield packet._replace(content=self._corrupt[rng.integers(len(self._corrupt))])
            elif fault == "reordered":
                if held.setdefault(packet.topic, packet) is not packet:
                    yield from (packet, held.pop(packet.topic))
            else:
                yield packet


def recovery_s(bench, packets, nodes):
    """Play good frames. Return the time from the first to tracks that rest on a good frame."""
    while (first := next(packets)).topic != PRIMARY:
        bench.send(first)
    started_ns, seen = time.time_ns(), len(bench.answers)
    bench.send(first)
    while time.time_ns() - started_ns < START_PATIENCE_S * NS_PER_S:
        bench.send(packet := next(packets))
        assert nodes.tend(), "a node has ended"
        for answer in bench.answers[seen:]:
            if answer.has_tracks and first.stamp_ns <= answer.detected_ns <= packet.stamp_ns:
                return (answer.arrived_ns - started_ns) / NS_PER_S
    raise AssertionError("the tracks never came back")


def kill_one(bench, packets, nodes, rng):
    """Return once the killed node's stages report frames again."""
    name = rng.choice(list(nodes.children))
    nodes.children[name].kill()
    nodes.children[name].wait()
    while nodes.tend() and nodes.children[name].poll() is not None:
        bench.play(packets, 0.2)
    bench.statuses.clear()
    deadline_s = time.monotonic() + START_PATIENCE_S
    while bench.statuses.get(name.replace("stages", "tracker"), {}).get("frames", "0") == "0":
        assert time.monotonic() < deadline_s, f"{name} never came back"
        bench.play(packets, 0.05)


def soak(scene, work, duration_s, seed, process_per_node, pause_s=3.0):
    """Every fault comes at least once, however short the run."""
    clip, rng, result = Clip(scene), np.random.default_rng(seed), Result()
    with running(clip, work, process_per_node) as (bench, nodes):
        packets = Faults(clip, rng)
        bench.play_until_tracked(packets)
        started_s, coming = time.monotonic(), list(FAULTS[::-1])
        while coming or time.monotonic() - started_s < duration_s:
            is_warm = time.monotonic() - started_s > WARM_UP_SHARE * duration_s
            fault = coming.pop(0) if coming else rng.choice(FAULTS[: -1 if is_warm else None])
            if fault == KILL:
                killed_s = time.monotonic()
                kill_one(bench, packets, nodes, rng)
                result.recoveries_s["(its restart)"].append(time.monotonic() - killed_s)
            children = list(nodes.children.values())
            if fault != KILL:
                for packet in packets.spoilt(fault, rng.uniform(0.1, 1) * pause_s):
                    bench.send(packet)
            result.recoveries_s[fault].append(recovery_s(bench, packets, nodes))
            bench.play(packets, pause_s)
            result.crashes += sum(child.poll() is not None for child in children)
            if is_warm:
                result.memory_mb.append(memory_mb(nodes, "Pss"))
        result.not_finite = sum(not answer.is_finite for answer in bench.answers)
    return result


def main(arguments):
    with tempfile.TemporaryDirectory() as work:
        duration_s = 60 * arguments.minutes
        result = soak(SCENE, Path(work), duration_s, arguments.seed, arguments.process_per_node)
    rows = [[fault, len(s), np.median(s), max(s)] for fault, s in result.recoveries_s.items()]
    print(tabulate(rows, ["Fault", "Times", "Median recovery, s", "Worst"], "github", ".2f"))
    tenths = np.array_split(result.memory_mb, min(10, len(result.memory_mb)))
    first_mb, last_mb = np.median(tenths[0]), np.median(tenths[-1])
    print(f"\n{result.crashes} crashes; {result.not_finite} messages that are not finite.")
    print(f"Memory went from {first_mb:.0f} MB after the warm-up to {last_mb:.0f} MB.")
    worst_s = max(max(result.recoveries_s[fault]) for fault in FAULTS)
    has_grown = last_mb > (1 + MAX_GROWTH) * first_mb
    return bool(result.crashes or result.not_finite or worst_s > MAX_RECOVERY_S or has_grown)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--process-per-node", action="store_true")
    sys.exit(main(parser.parse_args()))
