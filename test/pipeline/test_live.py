import queue
import threading
import time

import numpy as np
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.pipeline.graph import Stage
from polar_vehicle_detection.pipeline.live import LiveStage, Worker
from polar_vehicle_detection.pipeline.pairing import Wait
from polar_vehicle_detection.pipeline.runner import Runner
from polar_vehicle_detection.stamped import Frame

PATIENCE_S = 30


@pytest.fixture
def start():
    """Start stages that share one worker."""
    worker = Worker()

    def start(step, companions=None, silence_s=100):
        outputs = queue.Queue()
        runner = Runner(Stage("test", lambda _: step, "in", companions or {}, {"out": ""}), None)
        return LiveStage(
            runner, silence_s, "out".__eq__, lambda _, x: outputs.put(x), worker
        ), outputs

    yield start
    worker.stop()


def frame(stamp_ns):
    return Frame(stamp_ns, np.zeros((2, 2)))


def test_a_busy_stage_skips_to_the_newest_frame(start):
    busy, release = threading.Event(), threading.Event()

    def step(item, _):
        busy.set()
        release.wait(PATIENCE_S)
        time.sleep(0.05)
        return {"out": item.stamp_ns, "unread": lambda: 1 / 0}

    stage, outputs = start(step)
    stage.push("in", frame(1))
    busy.wait(PATIENCE_S)
    for stamp_ns in range(2, 8):
        stage.push("in", frame(stamp_ns))
    release.set()
    assert [outputs.get(timeout=PATIENCE_S) for _ in range(2)] == [1, 7]
    assert stage.runner.pairing.dropped == 5


def test_no_failure_stops_a_stage(start):
    seen = queue.Queue()

    def step(item, _):
        seen.put(item)
        if item.stamp_ns < 3:
            raise (InputError if item.stamp_ns == 1 else RuntimeError)("bad frame")
        return {"out": item.stamp_ns}

    stage, outputs = start(step)
    for stamp_ns in (1, 2, 3):
        stage.push("in", frame(stamp_ns))
        seen.get(timeout=PATIENCE_S)
    assert outputs.get(timeout=PATIENCE_S) == 3


def test_a_silent_companion_is_given_up(start):
    stage, outputs = start(lambda _, others: {"out": others}, {"cue": Wait.SAME_FRAME}, 0.05)
    stage.push("in", frame(1))
    assert outputs.get(timeout=PATIENCE_S) == {"cue": None}


def test_stamps_that_never_advance_do_not_count_as_frames(start):
    stage, _ = start(lambda *_: {})
    for _ in range(3):
        stage.push("in", frame(0))
    assert stage.stamps_are_stuck
    stage.push("in", frame(1))
    assert not stage.stamps_are_stuck


def test_a_shared_worker_finishes_a_frame_before_the_next(start):
    order = queue.Queue()

    def first_step(item, _):
        order.put(("first", item.stamp_ns))
        if item.stamp_ns == 1:
            first.push("in", frame(2))
        second.push("in", item)
        return {}

    first, _ = start(first_step)
    second, _ = start(lambda item, _: order.put(("second", item.stamp_ns)) or {})
    first.push("in", frame(1))
    done = [order.get(timeout=PATIENCE_S) for _ in range(4)]
    assert done == [("first", 1), ("second", 1), ("first", 2), ("second", 2)]


def test_a_stage_that_always_has_a_frame_does_not_starve_the_others(start):
    served = threading.Event()

    def outrun_step(item, _):
        if item.stamp_ns == 1:
            earlier.push("in", item)
        if served.is_set() or item.stamp_ns == 100:
            return {"out": item.stamp_ns}
        outrun.push("in", frame(item.stamp_ns + 1))
        return {}

    earlier, _ = start(lambda *_: served.set() or {})
    outrun, outputs = start(outrun_step)
    outrun.push("in", frame(1))
    assert outputs.get(timeout=PATIENCE_S) < 10
