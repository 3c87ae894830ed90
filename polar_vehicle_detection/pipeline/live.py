"""The scheduler in real time. Its stages run on threads, and it adds these rules:

- A stage that has fallen behind takes the newest frame, and drops the rest.
- A stage skips frames to stay under its greatest rate.
- A frame that has waited for the rig's `silence_s` goes on without its missing companions.
- No failure stops a stage.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.pairing import Pair
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.scheduler import Job, Scheduler, StageState
from polar_vehicle_detection.pipeline.stages.base import Stage
from polar_vehicle_detection.stamped import NS_PER_S, Stamped, Tracks

logger = logging.getLogger(__name__)

# Cameras that are launched with the nodes take a moment to send their first frame.
START_GRACE_S = 4.0
# Frames that were held for a companion are all done, if that takes no longer than this.
MAX_CATCH_UP_S = 0.04


class RateLimit:
    """Chooses frames by their stamps, so that no more than a given rate pass."""

    def __init__(self) -> None:
        self._due_ns = 0

    def passes(self, stamp_ns: int, rate_hz: float) -> bool:
        period_ns = round(NS_PER_S / rate_hz)
        if 0 < self._due_ns - stamp_ns <= period_ns:
            return False
        # Up to a quarter of a period is made up, so a camera at this very rate loses no frame.
        late_ns = min(max(stamp_ns - self._due_ns, 0), period_ns // 4)
        self._due_ns = stamp_ns - late_ns + period_ns
        return True


class LiveScheduler(Scheduler):
    """`push` returns at once, and `emit` is called on the stages' threads, until `stop`."""

    is_live = True

    def __init__(
        self,
        rig: Rig,
        stages: Iterable[Stage],
        emit: Callable[[str, Stamped], None],
        is_wanted: Callable[[str], bool],
        limit_rates: bool = True,
    ) -> None:
        super().__init__(rig, stages, emit, is_wanted)
        self._silence_s, self._limit_rates, self._stopping = rig.silence_s, limit_rates, False
        self._changed = threading.Condition()  # It guards the pairings.
        self._limits = defaultdict[StageState, RateLimit](RateLimit)
        self._heard_s = dict.fromkeys(self.states, time.monotonic() + START_GRACE_S)
        self._give_up_s: dict[StageState, float] = {}
        # The quick stages share a thread, as many threads would fight for Python's lock.
        quick = [state for state in self.states if not state.stage.is_slow]
        groups = [quick, *([state] for state in self.states if state.stage.is_slow)]
        self._group_of = {state: group for group in groups for state in group}
        self._threads = [
            threading.Thread(target=self._work, args=[group], daemon=True)
            for group in groups
            if group
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def is_starved(self, state: StageState) -> bool:
        return time.monotonic() - self._heard_s[state] > self._silence_s

    def clock_faults(self, state: StageState) -> dict[str, str]:
        with self._changed:
            return super().clock_faults(state)

    def report_blindness(self) -> None:
        """Call this regularly: those who read the tracks must not take silence for no vehicles."""
        for state in self.states:
            if topics.TRACKS in state.stage.outputs and (self.is_starved(state) or state.fault):
                # A stamp just after the last is not dropped as a repeat, nor ahead of any frame.
                state.stamp_ns += 1
                self._publish(topics.TRACKS, Tracks(state.stamp_ns, (), False, blind=True))

    def _queue(self, state: StageState, topic: str, item: Stamped) -> None:
        stage, is_lead = state.stage, topic == state.stage.lead
        with self._changed:
            is_limited = is_lead and self._limit_rates and not state.pairing.is_late(item)
            if is_limited and not self._limits[state].passes(item.stamp_ns, stage.max_rate_hz):
                state.pairing.dropped += 1
                self._heard_s[state] = time.monotonic()
            elif state.pairing.push(topic, item) and is_lead:
                self._heard_s[state] = time.monotonic()
            if state.pairing.backlog:
                self._changed.notify_all()

    def _take(self, state: StageState, give_up: bool) -> Pair | None:
        now_s = time.monotonic()
        give_up_s = self._give_up_s.setdefault(state, now_s + self._silence_s)
        frame_s = sum(other.busy_s for other in self._group_of[state])
        is_behind = state.pairing.backlog * frame_s > MAX_CATCH_UP_S
        if pair := state.pairing.take(newest=is_behind, give_up=give_up or now_s >= give_up_s):
            del self._give_up_s[state]
        return pair

    def _work(self, group: Sequence[StageState]) -> None:
        while job := self._await_job(group):
            state, last_fault = job[0], job[0].fault
            try:
                self._run(*job)
            except InputError as error:
                state.warn_once(state.fault, f"{error}; such frames are skipped")
            except Exception:
                if state.fault != last_fault:
                    logger.exception("%s failed on a frame, and starts afresh", state.stage.name)

    def _await_job(self, group: Sequence[StageState]) -> Job | None:
        with self._changed:
            while not self._stopping:
                if job := self._next_job(group):
                    return job
                for state in group:
                    if not state.pairing.backlog:  # A restart has dropped its waiting frames.
                        self._give_up_s.pop(state, None)
                due_s = [self._give_up_s[state] for state in group if state.pairing.backlog]
                self._changed.wait(min(due_s) - time.monotonic() if due_s else None)
        return None
