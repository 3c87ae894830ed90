"""How much a cue's confidence says for or against a vehicle, as a log likelihood ratio."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from polar_vehicle_detection.hypotheses.cue import CueRates
from polar_vehicle_detection.stamped import MARKED

# The evidence at which fusion marks a pixel; it gives fpR 0.008 on the simulator's tuning scenes.
MARK_EVIDENCE = 2.4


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
