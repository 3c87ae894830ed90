"""How much a cue's confidence says for or against a vehicle."""

import math

import numpy as np
from pydantic import Field, model_validator

from polar_vehicle_detection.settings import Settings
from polar_vehicle_detection.stamped import MARKED

# The log likelihood ratio at which a pixel is marked, by a cue or by their fusion.
MARK_EVIDENCE = 2.0


class CueRates(Settings):
    """How often a cue's marks are right. The defaults serve a cue that was never measured."""

    hit_rate: float = Field(0.5, gt=0, lt=1, description="The share of vehicle pixels it marks.")
    false_alarm_rate: float = Field(
        0.02, gt=0, lt=1, description="The share of other pixels it marks."
    )
    moving_only: bool = Field(
        False, description="It misses parked vehicles, so its silence counts against nothing."
    )

    @model_validator(mode="after")
    def _better_than_chance(self) -> "CueRates":
        if self.hit_rate <= self.false_alarm_rate:
            raise ValueError("hit_rate must be above false_alarm_rate")
        return self


MEASURED_RATES = {
    "motion": CueRates(hit_rate=0.4, false_alarm_rate=0.02, moving_only=True),
    "foreground": CueRates(hit_rate=0.6, false_alarm_rate=0.01, moving_only=True),
}


def evidence_table(rates: CueRates) -> np.ndarray:
    """Return the log likelihood ratio of each of the 256 confidences."""
    hit = math.log(rates.hit_rate / rates.false_alarm_rate)
    miss = 0 if rates.moving_only else math.log((1 - rates.hit_rate) / (1 - rates.false_alarm_rate))
    knots = (miss, min(MARK_EVIDENCE, hit), hit)
    return np.interp(np.arange(256), (0, MARKED, 255), knots).astype(np.float32)
