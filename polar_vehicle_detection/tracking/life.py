"""The birth, confirmation, type and death of tracks."""

import numpy as np

from polar_vehicle_detection.geometry.boxes import areas, intersections
from polar_vehicle_detection.stamped import VEHICLE_TYPES
from polar_vehicle_detection.tracking.settings import TrackerSettings

FIELDS = [
    ("id", "i8"),
    ("confirmed", "?"),
    ("located", "?"),  # its 3D filter has started
    ("simulation_only", "?"),  # nothing but a simulator-trained model has vouched for it
    ("has_moved", "?"),
    ("origin", "f8", 2),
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
# Evidence is in log odds, for each independent frame.
PERSISTENCE_EVIDENCE = 0.7
AROUND_COST = 1.5
INSIDE_COST = 0.5
NESTED_SHARE = 0.8
MOVED_SIZES = 0.7
CONFIRMING_EVIDENCE = 0.35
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


def evidence_of(boxes: np.ndarray, scores: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """Return each box's log odds over those of `start_score`.

    A box around a better one is mostly that vehicle again, or a group; one inside may be a part.
    """
    odds = _log_odds(scores) - _log_odds(settings.start_score)
    inside = intersections(boxes, boxes) > NESTED_SHARE * areas(boxes)[:, None]
    beaten = odds[:, None] < odds
    return (
        odds
        - AROUND_COST * (inside.T & beaten).any(axis=1)
        - INSIDE_COST * (inside & beaten).any(axis=1)
    )


def note_found(
    table: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
    evidence: np.ndarray,
    types: np.ndarray,
    frame_s: float,
) -> None:
    """Add one frame's boxes to their tracks' evidence, and to their types.

    The type is a product of recent frames' probabilities, each to the power of its weight.
    """
    seen_s = table["seen_s"][rows]
    weight = np.where(table["score"][rows] > 0, min(frame_s / INDEPENDENT_S, 1.0), 1.0)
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


def benefit_of_doubt(table: np.ndarray, rows: np.ndarray, static_platform: bool) -> np.ndarray:
    """Return the evidence that being found again is worth, and note which tracks have moved.

    A fixed camera's false alarm recurs for ever, so there it is worth nothing until a track moves.
    """
    new = table["score"][rows] == 0
    if not static_platform:
        return PERSISTENCE_EVIDENCE * ~new
    shapes = table["box_mean"][rows, :, 0]
    table["origin"][rows[new]] = shapes[new, :2]
    travelled = np.abs(shapes[:, :2] - table["origin"][rows]) / shapes[:, 2:]
    table["has_moved"][rows] |= travelled.max(axis=1) > MOVED_SIZES
    return PERSISTENCE_EVIDENCE * table["has_moved"][rows]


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
