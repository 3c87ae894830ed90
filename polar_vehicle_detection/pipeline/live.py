"""A stage in real time: a thread that skips to the newest frame when it falls behind."""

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
MAX_CATCH_UP_S = 0.025


class LiveStage:
    def __init__(
        self,
        runner: Runner,
        silence_s: float,
        is_read: Callable[[str], bool],
        emit: Callable[[str, Any], None],
    ) -> None:
        self.runner = runner
        self.fault = ""  # why the last frame failed
        self.busy_s = 0.0  # spent on the last frame
        self.last_outputs: dict[str, Any] = {}
        self.last_stamp_ns = 0
        self.stamps_are_stuck = False
        self.on_done: Callable[[int], None] = lambda stamp_ns: None
        self._silence_s, self._is_read, self._emit = silence_s, is_read, emit
        self._heard_s = time.monotonic() + START_GRACE_S
        self._changed = threading.Condition()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name=runner.stage.name, daemon=True)
        self._thread.start()

    @property
    def is_starved(self) -> bool:
        return time.monotonic() - self._heard_s > self._silence_s

    def push(self, topic: str, item: Any) -> None:
        with self._changed:
            accepted = self.runner.pairing.push(topic, item)
            if topic == self.runner.stage.lead:
                self.stamps_are_stuck = not accepted
                self._heard_s = time.monotonic() if accepted else self._heard_s
            self._changed.notify()

    def clock_faults(self) -> dict[str, str]:
        with self._changed:
            return self.runner.clock_faults()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while pair := self._next_pair():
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
                    logger.exception("%s failed on a frame, and starts afresh", self._thread.name)
                self.fault = repr(error)
                self.runner.start_afresh()
            self.busy_s = time.monotonic() - started_s

    def _next_pair(self) -> Pair | None:
        pairing, give_up_s = self.runner.pairing, None
        with self._changed:
            while not self._stopping:
                now_s = time.monotonic()
                give_up_s = (give_up_s or now_s + self._silence_s) if pairing.backlog else None
                is_behind = pairing.backlog * self.busy_s > MAX_CATCH_UP_S
                give_up = give_up_s is not None and now_s >= give_up_s
                if pair := pairing.take(newest=is_behind, give_up=give_up):
                    return pair
                self._changed.wait(give_up_s and give_up_s - now_s)
        return None
