from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polar_vehicle_detection.pipeline.cues import cue_traits
from polar_vehicle_detection.recognition.weighing import Cues, strengthen, weigh
from polar_vehicle_detection.recognition.windows import VEHICLE_OR_NOT, Planes
from polar_vehicle_detection.stamped import Hypothesis

SIZE = (320, 240)
PLANES = Planes(np.zeros(SIZE[::-1], np.uint8))
LEFT, RIGHT = [20.0, 100, 100, 160], [200.0, 100, 280, 160]
NO_CUES = Hypothesis.blind(0, "fused", SIZE, "no cue")
# No shipped cue's silence counts against a box, but a user's may.
TRAITS = dict(cue_traits())
TRAITS["thermal"] = replace(TRAITS["thermal"], mark_evidence=1.0, silence_evidence=0.6)


@dataclass
class Says:
    probability: object
    simulation_only: bool = True
    needs_polarisation: bool = True
    classes = VEHICLE_OR_NOT

    def probabilities(self, planes, boxes):
        p = np.resize(self.probability, len(boxes))
        return np.column_stack([1 - p, p])


def fused(regions=(), **marks):
    support = np.zeros(SIZE[::-1], np.uint8)
    for bit, boxes in enumerate(marks.values()):
        for x1, y1, x2, y2 in np.array(boxes, int):
            support[y1:y2, x1:x2] |= 1 << bit
    regions = np.reshape(regions, (-1, 4))
    scores = np.full(len(regions), 0.8)
    return Hypothesis(0, "fused", SIZE, support, regions, scores, 1, "", tuple(marks), support)


def run(boxes, scores, fused, model=None, coverage=None):
    cues = Cues(fused, fused, [TRAITS[cue] for cue in fused.live_cues], coverage)
    real, simulated = (None, model) if model and model.simulation_only else (model, None)
    found = weigh(np.reshape(boxes, (-1, 4)), np.array(scores, float), cues, real, PLANES)
    return strengthen(found, cues, simulated, PLANES)


def test_without_cues_the_detector_stands():
    assert run([LEFT, RIGHT], [0.9, 0.2], NO_CUES).scores == pytest.approx([0.9, 0.2])


def test_cues_decide_weak_boxes_but_hide_no_clear_one():
    marked, unmarked = run([LEFT, RIGHT], [0.38, 0.38], fused(thermal=[LEFT], motion=[LEFT])).scores
    assert unmarked < 0.38 < 0.4 < marked
    assert run([LEFT], [0.9], fused(thermal=[], polar=[], motion=[])).scores[0] > 0.8


@pytest.mark.parametrize("cue", ["motion", "foreground", "polar"])
def test_silence_of_a_cue_that_misses_real_vehicles_counts_for_nothing(cue):
    assert run([LEFT], [0.5], fused(**{cue: []})).scores == pytest.approx([0.5])


@given(st.integers(0, 10**6))
def test_the_simulator_never_weakens_or_removes_a_box(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 120, (4, 6, 2))
    boxes, regions, warm, polarised = np.dstack([corners, corners + rng.uniform(5, 120, (4, 6, 2))])
    scores = np.sort(rng.random(6))[::-1]
    real = run(boxes, scores, fused(regions, thermal=warm))
    both = run(boxes, scores, fused(regions, thermal=warm, polar=polarised), Says(rng.random(9)))
    np.testing.assert_array_equal(both.boxes[:6], boxes)
    assert (both.scores[:6] >= real.scores).all()
    assert not both.simulation_only[:6][real.scores >= 0.4].any()
    assert both.simulation_only[:6][(real.scores < 0.4) & (both.scores[:6] >= 0.4)].all()


@pytest.mark.parametrize("simulated", [True, False])
def test_an_unexplained_candidate_goes_to_the_window_model(simulated):
    cues = fused([LEFT, RIGHT], polar=[LEFT, RIGHT], motion=[RIGHT])
    found = run([LEFT], [0.9], cues, Says(0.999, simulated))
    assert found.boxes.tolist() == [LEFT, RIGHT]
    assert found.scores[1] > 0.5
    assert found.simulation_only.tolist() == [False, simulated]
    assert run([LEFT], [0.9], cues, Says(0.1, simulated)).boxes.tolist() == [LEFT]


def test_looks_alone_add_no_box_that_the_detector_passed_over():
    model = Says(0.999, simulation_only=False, needs_polarisation=False)
    assert run([LEFT], [0.9], fused([RIGHT], motion=[]), model).boxes.tolist() == [LEFT]


def test_one_vehicle_is_raised_once():
    shifted = np.add(LEFT, 8)
    found = run([LEFT, shifted], [0.2, 0.1], fused([LEFT], polar=[LEFT]), Says(0.999))
    assert (found.scores >= 0.4).sum() == 1


def test_the_thermal_cue_counts_against_no_box_that_its_camera_cannot_see():
    left_half = np.array([[1, 0]], np.uint8)
    inside, outside = run([LEFT, RIGHT], [0.5, 0.5], fused(thermal=[]), None, left_half).scores
    assert inside < 0.4 and outside == pytest.approx(0.5)
