"""How much a cue's confidence says for or against a vehicle, as a log likelihood ratio."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np
from pydantic import Field, model_validator

from polar_vehicle_detection.settings import Settings
from polar_vehicle_detection.stamped import MARKED

# The evidence at which fusion marks a pixel; it gives fpR 0.008 on the simulator's tuning scenes.
MARK_EVIDENCE = 2.4


class CueRates(Settings):
    """How often a cue's marks are right. The defaults serve a cue that was never measured."""

    hit_rate: float = Field(
        default=0.6, gt=0, lt=1, description="The share of vehicle pixels it marks."
    )
    false_alarm_rate: float = Field(
        default=0.02, gt=0, lt=1, description="The share of other pixels it marks."
    )
    moving_only: bool = Field(
        default=False,
        description="It misses parked vehicles, so its silence counts against nothing.",
    )
    independence: float = Field(
        default=0.5,
        ge=0,
        le=1,
        description="The share of its evidence that is new, beside the thermal and polar cues'.",
    )
    graded: bool = Field(
        default=False,
        description="Its confidence is a fitted probability, so its extremes count in full.",
    )

    @model_validator(mode="after")
    def _better_than_chance(self) -> "CueRates":
        if self.hit_rate <= self.false_alarm_rate:
            raise ValueError("hit_rate must be above false_alarm_rate")
        return self


MEASURED_RATES = {
    "thermal": CueRates(hit_rate=0.74, false_alarm_rate=0.025, graded=True),
    "polar": CueRates(hit_rate=0.72, false_alarm_rate=0.0175, graded=True),
    "motion": CueRates(hit_rate=0.32, false_alarm_rate=0.019, moving_only=True, independence=0.2),
    "foreground": CueRates(
        hit_rate=0.55, false_alarm_rate=0.06, moving_only=True, independence=0.3
    ),
}


@cache
def evidence_table(rates: CueRates) -> np.ndarray:
    """Return the evidence of each of the 256 confidences c, for rates h and f.

    A plain cue runs from log((1 - h) / (1 - f)) at 0 to log(h / f) at 255. A graded one gives
    logit(c) + (z(f)^2 - z(h)^2) / 2: the last term is the slope of a binormal ROC at the mark.
    """
    hit, false_alarm = rates.hit_rate, rates.false_alarm_rate
    levels = np.arange(256)
    if rates.graded:
        z = NormalDist().inv_cdf
        table = np.log((levels + 0.5) / (255.5 - levels)) + (z(false_alarm) ** 2 - z(hit) ** 2) / 2
    else:
        silent, marked = math.log((1 - hit) / (1 - false_alarm)), math.log(hit / false_alarm)
        barely_marked = min(marked, (marked + MARK_EVIDENCE) / 2)
        table = np.interp(levels, (0, MARKED, 255), (silent, barely_marked, marked))
    return table.clip(0 if rates.moving_only else None, math.inf).astype(np.float32)
