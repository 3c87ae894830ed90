"""One running stage: its pairing, its step, and what is wrong with it."""

import logging
from collections.abc import Callable
from typing import Any

from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.graph import Stage
from polar_vehicle_detection.pipeline.pairing import Pair, Pairing
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.steps import frame_size

logger = logging.getLogger(__name__)


class Runner:
    def __init__(self, stage: Stage, rig: Rig, offline: bool = False) -> None:
        self.stage = stage
        self.pairing = Pairing(stage.lead, stage.companions, offline)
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
        faults = {}
        for topic, behind_s in self.pairing.clock_offsets_s().items():
            # Only cameras have an offset to set.
            is_platform = topic in (topics.ODOMETRY, topics.FIX)
            camera, offset_s = (
                ("the cameras'", -behind_s) if is_platform else ("its camera's", behind_s)
            )
            faults[topic] = (
                f"{topic} is not used, as its stamps are {abs(behind_s):.1f} s from the camera's; "
                f"add {offset_s:.2f} to {camera} `time_offset_s`, or synchronise the clocks"
            )
        return faults

    def warn_once(self, subject: str, message: str) -> None:
        if subject not in self._logged:
            self._logged.add(subject)
            logger.warning("%s: %s", self.stage.name, message)
