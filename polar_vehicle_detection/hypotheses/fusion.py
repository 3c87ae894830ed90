"""Fusion: the cues, registered to the primary camera, are weighed or vote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from polar_vehicle_detection.geometry.registration import Registration, Size
from polar_vehicle_detection.hypotheses.evidence import (
    MARK_EVIDENCE,
    MEASURED_RATES,
    CueRates,
    evidence_table,
)
from polar_vehicle_detection.hypotheses.regions import hypothesis_from_confidence, to_confidence
from polar_vehicle_detection.settings import Settings
from polar_vehicle_detection.stamped import MARKED, NS_PER_S, Hypothesis

CUE = "fused"
GRID_WIDTH = 160
SUPPORT_BITS = 8


class FusionSettings(Settings):
    """Settings of fusion."""

    method: Literal["weighted", "vote"] = Field(
        "weighted",
        description="`weighted` sums each cue's evidence by how far it can be trusted; `vote` is "
        "the thesis's t-of-n voting (equation 7.11).",
    )
    votes: int = Field(
        2, ge=1, description="`vote`: t, the cues that must agree; at most those that can see."
    )
    cues: tuple[str, ...] | None = Field(
        None, min_length=1, description="The cues that take part; all of them if not given."
    )
    rates: dict[str, CueRates] = Field(
        {}, description="`weighted`: rates by cue name, in place of the built-in ones."
    )
    max_age_s: float = Field(
        0.5, gt=0, le=60, description="A cue counts for less as it ages, and abstains at this age."
    )
    max_regions: int = Field(20, ge=1, le=100, description="The most candidates in a frame.")


@dataclass(frozen=True)
class _Opinion:
    """A live cue on the fusion's grid."""

    hypothesis: Hypothesis
    registration: Registration | None
    confidence: np.ndarray
    seen: np.ndarray  # its camera's field of view
    weight: float


class Fusion:
    def __init__(self, settings: FusionSettings) -> None:
        self.settings = settings
        rates = MEASURED_RATES | settings.rates
        self._evidence = {cue: evidence_table(rate) for cue, rate in rates.items()}
        self._unmeasured_evidence = evidence_table(CueRates())

    def process(
        self,
        stamp_ns: int,
        image_size: Size,
        cues: Sequence[tuple[Hypothesis, Registration | None]],
    ) -> Hypothesis:
        """Fuse each cue's newest hypothesis. Those without a registration are in primary pixels."""
        voting = self.settings.method == "vote"
        shrink = 1.0 if voting else min(GRID_WIDTH / max(image_size), 1.0)
        grid = (max(round(image_size[0] * shrink), 1), max(round(image_size[1] * shrink), 1))
        opinions, abstentions = [], []
        for hypothesis, registration in cues:
            if self.settings.cues and hypothesis.cue not in self.settings.cues:
                continue
            opinion = self._opinion(stamp_ns, grid, hypothesis, registration)
            if isinstance(opinion, str):
                abstentions.append(f"{hypothesis.cue}: {opinion}")
            else:
                opinions.append(opinion)
        if not opinions:
            return Hypothesis.blind(stamp_ns, CUE, image_size, "; ".join(abstentions) or "no cues")

        confidence = self._vote(opinions) if voting else self._weigh(opinions)
        support = np.zeros_like(confidence)
        for bit, opinion in enumerate(opinions[:SUPPORT_BITS]):
            support |= (opinion.confidence >= MARKED).view(np.uint8) << bit
        trust = 1 - float(np.prod([1 - opinion.weight for opinion in opinions]))
        fused = hypothesis_from_confidence(stamp_ns, CUE, image_size, confidence, trust)
        return replace(
            fused,
            regions=fused.regions[: self.settings.max_regions],
            region_scores=fused.region_scores[: self.settings.max_regions],
            live_cues=tuple(opinion.hypothesis.cue for opinion in opinions),
            support=support,
        )

    def _opinion(
        self, stamp_ns: int, grid: Size, hypothesis: Hypothesis, registration: Registration | None
    ) -> _Opinion | str:
        """Return the cue on the grid, or why it abstains."""
        age = abs(stamp_ns - hypothesis.stamp_ns) / NS_PER_S / self.settings.max_age_s
        if not hypothesis.alive or hypothesis.trust <= 0:
            return hypothesis.blind_reason or "not trusted"
        if age >= 1:
            return "stale"
        if registration is None:
            shrinking = hypothesis.confidence.shape[1] > grid[0]
            interpolation = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
            confidence = cv2.resize(hypothesis.confidence, grid, interpolation=interpolation)
            seen = np.ones(confidence.shape, bool)
        else:
            confidence, seen = registration.warp(hypothesis.confidence, grid)
        if not seen.any():
            return "outside the primary camera's view"
        return _Opinion(hypothesis, registration, confidence, seen, hypothesis.trust * (1 - age**2))

    def _vote(self, opinions: list[_Opinion]) -> np.ndarray:
        """Mark where sum(y_i) >= t (7.11), with t at most the number of cues that see there."""
        votes = np.sum([each.confidence >= MARKED for each in opinions], axis=0, dtype=np.uint8)
        voters = np.sum([each.seen for each in opinions], axis=0, dtype=np.uint8)
        needed = np.clip(voters, 1, min(self.settings.votes, len(opinions)))
        return (votes >= needed) * np.uint8(255)

    def _weigh(self, opinions: list[_Opinion]) -> np.ndarray:
        """Mark where sum(weight_i * log likelihood ratio_i) >= `MARK_EVIDENCE`."""
        total = np.full(opinions[0].confidence.shape, -MARK_EVIDENCE, np.float32)
        for opinion in opinions:
            table = self._evidence.get(opinion.hypothesis.cue, self._unmeasured_evidence)
            total += cv2.LUT(opinion.confidence, table * np.float32(opinion.weight)) * opinion.seen
        return to_confidence(total)
