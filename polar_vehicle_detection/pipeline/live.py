"""Stages in real time, which skip to the newest frame when they fall behind."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.pipeline.pairing import Pair
from polar_vehicle_detection.pipeline.runner import Runner

logger = logging.getLogger(__name__)

# Cameras that are launched with the nodes take a moment to send their first frame.
START_GRACE_S = 4.0
# Frames that were held for a companion are all done, if that takes no longer than this.
MAX_CATCH_UP_S = 0.04
# A stage that takes several frames' time, and may rest, leaves the rest of this to the others.
RESTING_PERIOD_S, RESTING_FRAMES = 0.085, 2.5
# A stage goes first once its worker has done this many jobs for each stage without asking it.
MAX_MISSED_TURNS = 2


class LiveStage:
    """A stage's inputs and state. Its `worker` runs it, alone or in turn with others."""

    def __init__(
        self,
        runner: Runner,
        silence_s: float,
        is_read: Callable[[str], bool],
        emit: Callable[[str, Any], None],
        worker: "Worker",
    ) -> None:
        self.runner = runner
        self.fault = ""  # why the last frame failed
        self.busy_s = 0.0  # spent on the last frame
        self.last_outputs: dict[str, Any] = {}
        self.last_stamp_ns = 0
        self.stamps_are_stuck = False
        self.on_done: Callable[[int], None] = lambda stamp_ns: None
        self.give_up_s: float | None = None  # when to stop waiting for a held frame's companions
        self.missed_turns = 0
        self._silence_s, self._is_read, self._emit = silence_s, is_read, emit
        self._heard_s = time.monotonic() + START_GRACE_S
        self._worker, self._changed = worker, worker.changed
        worker.stages.append(self)

    @property
    def is_starved(self) -> bool:
        return time.monotonic() - self._heard_s > self._silence_s

    def push(self, topic: str, item: Any) -> None:
        with self._changed:
            accepted = self.runner.pairing.push(topic, item)
            if topic == self.runner.stage.lead:
                self.stamps_are_stuck = not accepted
                self._heard_s = time.monotonic() if accepted else self._heard_s
            if self.runner.pairing.backlog:
                self._changed.notify()

    def clock_faults(self) -> dict[str, str]:
        with self._changed:
            return self.runner.clock_faults()

    def take(self) -> Pair | None:
        pairing, now_s = self.runner.pairing, time.monotonic()
        if not pairing.backlog:
            self.give_up_s = None
            return None
        self.give_up_s = self.give_up_s or now_s + self._silence_s
        is_behind = pairing.backlog * self._worker.busy_s > MAX_CATCH_UP_S
        if pair := pairing.take(newest=is_behind, give_up=now_s >= self.give_up_s):
            self.give_up_s = None
        return pair

    def process(self, pair: Pair) -> None:
        started_s, self.last_stamp_ns = time.monotonic(), pair.lead.stamp_ns
        try:
            self.last_outputs = self.runner.process(pair, self._is_read)
            for topic, item in self.last_outputs.items():
                self._emit(topic, item)
            self.fault = ""
            self.on_done(pair.lead.stamp_ns)
        except InputError as error:
            self.fault = str(error)
            self.runner.warn_once(self.fault, f"{error}; such frames are skipped")
        except Exception as error:  # A bad frame never stops a node.
            if self.fault != repr(error):
                logger.exception("%s failed on a frame, and starts afresh", self.runner.stage.name)
            self.fault = repr(error)
            self.runner.start_afresh()
        self.busy_s = time.monotonic() - started_s
        pairing = self.runner.pairing
        is_outrun = pairing.backlog > 1 and self.busy_s > RESTING_FRAMES * pairing.interval_s
        if self.runner.stage.may_rest and is_outrun:
            time.sleep(max(RESTING_PERIOD_S - self.busy_s, 0))


class Worker:
    """A thread for some stages. It runs the last one that is ready, to finish a frame first."""

    def __init__(self) -> None:
        self.stages: list[LiveStage] = []
        self.changed = threading.Condition()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def busy_s(self) -> float:
        return sum(stage.busy_s for stage in self.stages)

    def stop(self) -> None:
        with self.changed:
            self._stopping = True
            self.changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while job := self._next_job():
            job[0].process(job[1])

    def _next_job(self) -> tuple[LiveStage, Pair] | None:
        with self.changed:
            while not self._stopping:
                for stage in self.stages:
                    stage.missed_turns += 1
                # One that cannot keep up is always ready, and would starve those before it.
                last_first, limit = self.stages[::-1], MAX_MISSED_TURNS * len(self.stages)
                for stage in sorted(last_first, key=lambda s: s.missed_turns <= limit):
                    stage.missed_turns = 0
                    if pair := stage.take():
                        return stage, pair
                due_s = [stage.give_up_s for stage in self.stages if stage.give_up_s]
                self.changed.wait(min(due_s) - time.monotonic() if due_s else None)
        return None
