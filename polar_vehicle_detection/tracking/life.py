"""The birth, confirmation, type and death of tracks."""

import numpy as np

from polar_vehicle_detection.stamped import VEHICLE_TYPES
from polar_vehicle_detection.tracking.settings import TrackerSettings

FIELDS = [
    ("id", "i8"),
    ("confirmed", "?"),
    ("located", "?"),  # its 3D filter has started
    ("simulation_only", "?"),  # nothing but a simulator-trained model has vouched for it
    ("evidence", "f8"),
    ("score", "f8"),
    ("seen_s", "f8"),  # time in which it was found
    ("missed_s", "f8"),  # time in which it was looked for and not found, since it last was
    ("unseen_s", "f8"),  # all the time since it was last found
    ("types", "f8", len(VEHICLE_TYPES)),
    ("type_votes", "f8", len(VEHICLE_TYPES)),
]
# Frames closer than this repeat each other's mistakes, and share the weight of one.
INDEPENDENT_S = 0.1
# Evidence is the log odds of the scores, counted from this far under those of `start_score`.
NEUTRAL_MARGIN = 0.5
CONFIRMING_EVIDENCE = 1.5
EVIDENCE_LIMITS = (-2.0, 12.0)
MISS_EVIDENCE = 1.0
WEAKEST_EVIDENCE = -0.5
TENTATIVE_UNSEEN_S = 0.25
SIMULATION_PERSISTS_S = 0.5
ASPECT_LIMITS = (0.5, 5.5)
ESTABLISHED_S = 0.5
TYPE_MEMORY_S = 3.0
# Successive views of one vehicle mislead a classifier alike, so they count as this many at most.
TYPE_VIEWS = 3.0
TYPE_VIEW_S = 0.3


def _log_odds(scores: np.ndarray | float) -> np.ndarray:
    return np.log((scores + 1e-3) / (1.001 - scores))


def note_found(
    table: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
    types: np.ndarray,
    moving_only: np.ndarray,
    frame_s: float,
    settings: TrackerSettings,
) -> None:
    """Add one frame's boxes to their tracks' evidence, and to their types.

    The type is a product of recent frames' probabilities, each to the power of its weight.
    """
    seen_s = table["seen_s"][rows]
    weight = np.where(table["score"][rows] > 0, min(frame_s / INDEPENDENT_S, 1.0), 1.0)
    evidence = _log_odds(scores) - _log_odds(settings.start_score) + NEUTRAL_MARGIN
    # Mere motion says that something is still there, but nothing of what it is.
    evidence[moving_only] = 0
    evidence = table["evidence"][rows] + weight * np.maximum(evidence, WEAKEST_EVIDENCE)
    table["evidence"][rows] = np.clip(evidence, *EVIDENCE_LIMITS)
    table["score"][rows] = np.maximum(scores, 1e-6)
    table["seen_s"][rows] = seen_s + frame_s
    table["missed_s"][rows] = table["unseen_s"][rows] = 0
    # A box that says nothing of the type must not wash out what is known.
    share = np.maximum(
        weight * INDEPENDENT_S / TYPE_MEMORY_S, 1 - seen_s / (seen_s + frame_s + 1e-9)
    )
    share *= types.max(axis=1) > types.min(axis=1)
    votes = table["type_votes"][rows]
    votes += share[:, None] * (np.log(types + 0.01) - votes)
    table["type_votes"][rows] = votes
    belief = np.exp(votes * np.minimum(1 + seen_s / TYPE_VIEW_S, TYPE_VIEWS)[:, None])
    table["types"][rows] = belief / belief.sum(axis=1, keepdims=True)


def note_missed(table: np.ndarray, found: np.ndarray, frame_s: float) -> None:
    """Count a frame against the tracks that it did not show."""
    missed = np.ones(len(table), bool)
    missed[found] = False
    table["missed_s"] += missed * max(frame_s, 1e-6)
    table["evidence"] -= (missed & ~table["confirmed"]) * MISS_EVIDENCE * frame_s / INDEPENDENT_S


def alive(table: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    patience_s = np.where(table["confirmed"], settings.max_unseen_s, TENTATIVE_UNSEEN_S)
    blind_s = table["unseen_s"] - table["missed_s"]
    return (table["missed_s"] <= patience_s) & (blind_s <= settings.max_blind_s)


def convincing(track: np.void, has_vehicle_size: bool) -> bool:
    """Return whether a track has earned its confirmation."""
    width, height = track["box_mean"][2:, 0]
    like_vehicle = has_vehicle_size and ASPECT_LIMITS[0] < width / height < ASPECT_LIMITS[1]
    persists = like_vehicle and track["seen_s"] >= SIMULATION_PERSISTS_S
    return track["evidence"] >= CONFIRMING_EVIDENCE and (persists or not track["simulation_only"])


def worth_showing(table: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    coasting_s = settings.show_unseen_s * (table["seen_s"] >= ESTABLISHED_S)
    return table["confirmed"] & (table["missed_s"] <= coasting_s) & (table["evidence"] > 0)
