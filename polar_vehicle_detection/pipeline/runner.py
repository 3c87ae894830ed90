"""One running stage: its pairing, its step, and what is wrong with it."""

import logging
from collections.abc import Callable
from typing import Any

from polar_vehicle_detection.pipeline.graph import Stage
from polar_vehicle_detection.pipeline.pairing import Pair, Pairing
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.steps import frame_size

logger = logging.getLogger(__name__)


class Runner:
    def __init__(self, stage: Stage, rig: Rig) -> None:
        self.stage = stage
        self.pairing = Pairing(stage.lead, stage.companions)
        self.processed = 0
        self._size: tuple[int, int] | None = None
        self._logged: set[str] = set()
        self.configure(rig)

    def configure(self, rig: Rig) -> None:
        """Build the step anew with these settings. If they are refused, the old ones stay."""
        self._step, self._rig = self.stage.build(rig), rig

    def start_afresh(self) -> None:
        """Forget all earlier frames before the next."""
        self._size = (0, 0)

    def reads(self, topic: str) -> bool:
        return topic == self.stage.lead or topic in self.stage.companions

    def process(self, pair: Pair, is_read: Callable[[str], bool]) -> dict[str, Any]:
        """Run the step, and return those of its outputs that someone reads."""
        size = frame_size(pair.lead)
        if pair.restarted or self._size not in (None, size):
            self.configure(self._rig)
        self._size = size
        outputs = self._step(pair.lead, pair.companions)
        self.processed += 1
        return {
            topic: item() if callable(item) else item
            for topic, item in outputs.items()
            if is_read(topic)
        }

    def clock_faults(self) -> dict[str, str]:
        return {
            topic: f"the stamps of {topic} are {offset_s:+.2f} s from those of {self.stage.lead}, "
            f"so it is not used; add {offset_s:.2f} to its camera's `time_offset_s`, "
            "or synchronise the clocks"
            for topic, offset_s in self.pairing.clock_offsets_s().items()
        }

    def warn_once(self, subject: str, message: str) -> None:
        if subject not in self._logged:
            self._logged.add(subject)
            logger.warning("%s: %s", self.stage.name, message)
