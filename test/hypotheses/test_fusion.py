from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.geometry.registration.homography import register
from polar_vehicle_detection.hypotheses.cue import CueTraits
from polar_vehicle_detection.hypotheses.fusion.stage import Fusion, FusionSettings
from polar_vehicle_detection.hypotheses.regions import hypothesis_from_confidence
from polar_vehicle_detection.pipeline.cues import cue_traits
from polar_vehicle_detection.stamped import NS_PER_S, Hypothesis

SIZE, NOW = (160, 120), 100 * NS_PER_S
LEFT, RIGHT = (20, 40, 60, 70), (100, 40, 140, 70)


def cue(name, *boxes, level=255, floor=0, age_s=0, trust=1.0, registration=None):
    confidence = np.full(SIZE[::-1], floor, np.uint8)
    for x1, y1, x2, y2 in boxes:
        confidence[y1:y2, x1:x2] = level
    stamp_ns = NOW - round(age_s * NS_PER_S)
    return hypothesis_from_confidence(stamp_ns, name, SIZE, confidence, trust), registration


def blind(name):
    return Hypothesis.blind(NOW, name, SIZE, "too dark"), None


def fuse(*cues, simulated=(), **settings):
    traits = cue_traits() | {"radar": CueTraits(simulated=False)}
    traits = {name: replace(each, simulated=name in simulated) for name, each in traits.items()}
    return Fusion(FusionSettings(**settings), traits).process(NOW, SIZE, cues).every


def marks(fused):
    """Whether the left and right places are marked."""
    return fused.mask()[55, [40, 120]].tolist()


@given(st.integers(1, 4), st.integers(1, 5), st.integers(0, 100))
def test_voting_is_equation_7_11_with_t_at_most_n(count, votes, seed):
    maps = np.random.default_rng(seed).random((count, *SIZE[::-1])) < 0.5
    cues = [(Hypothesis(NOW, str(i), SIZE, m * np.uint8(255)), None) for i, m in enumerate(maps)]
    fused = fuse(*cues, blind("other"), method="vote", votes=votes)
    assert np.array_equal(fused.mask(), maps.sum(axis=0) >= min(votes, count))
    assert np.array_equal(fused.support >> (count - 1), maps[-1])
    assert len(fused.regions) <= 20


@pytest.mark.parametrize("method", ["weighted", "vote"])
def test_with_no_live_cue_it_is_blind_and_says_why(method):
    fused = fuse(blind("motion"), cue("thermal", LEFT, age_s=0.6), method=method)
    assert fused.blind_reason == "motion: too dark; thermal: stale"
    assert not fuse(method=method).alive


@pytest.mark.parametrize("method", ["weighted", "vote"])
@pytest.mark.parametrize("name", ["thermal", "polar", "foreground", "radar"])
def test_a_lone_cue_of_any_name_is_believed(name, method):
    fused = fuse(cue(name, LEFT), blind("motion"), method=method)
    assert fused.live_cues == (name,)
    assert fused.regions == pytest.approx(np.array([LEFT]))
    assert marks(fused) == [True, False]


def test_an_empty_scene_is_alive_and_has_no_candidates():
    fused = fuse(cue("thermal"), cue("motion"))
    assert fused.alive
    assert fused.regions.shape == (0, 4)


@pytest.mark.parametrize("name", ["motion", "foreground"])
def test_standing_still_costs_nothing_and_moving_helps(name):
    thermal = cue("thermal", LEFT, RIGHT, level=190)
    alone, both = fuse(thermal), fuse(thermal, cue(name, RIGHT))
    assert both.confidence[55, 40] == alone.confidence[55, 40] >= 128
    assert both.confidence[55, 120] > alone.confidence[55, 120]
    assert both.regions[0] == pytest.approx(RIGHT)
    assert both.support[55, [40, 120]].tolist() == [0b01, 0b11]


def test_something_that_moves_but_looks_like_no_vehicle_is_not_marked():
    assert marks(fuse(cue("thermal"), cue("polar"), cue("motion", LEFT))) == [False, False]


def test_a_cue_without_contrast_does_not_vote_a_vehicle_down():
    polar = cue("polar", LEFT, level=220)
    assert marks(fuse(polar, cue("thermal", trust=0.05))) == [True, False]
    assert marks(fuse(polar, cue("thermal"))) == [False, False]


def test_an_older_or_less_reliable_cue_counts_for_less():
    def level(age_s=0, **settings):
        fused = fuse(cue("thermal", floor=90), cue("radar", LEFT, age_s=age_s), **settings)
        return int(fused.confidence[55, 40])

    assert level() - 10 < level(age_s=0.1) < level()  # a 10 Hz camera beside a 100 Hz one
    assert level(age_s=0.45) < 128 < level()
    assert level(rates={"radar": {"hit_rate": 0.3, "false_alarm_rate": 0.2}}) < 128


@pytest.mark.parametrize("method", ["weighted", "vote"])
def test_a_cue_abstains_outside_its_field_of_view(method):
    left_half = register(Camera(), SIZE, Camera(), SIZE, np.diag([0.5, 1, 1]))
    silent = cue("polar", registration=left_half)
    assert marks(fuse(cue("thermal", LEFT, RIGHT, level=200), silent, method=method)) == [
        False,
        True,
    ]


def test_regions_of_another_camera_are_registered():
    shifted = register(Camera(), SIZE, Camera(), SIZE, np.array([[1, 0, 80], [0, 1, 0], [0, 0, 1]]))
    fused = fuse(cue("radar", LEFT, RIGHT, registration=shifted))
    assert fused.regions == pytest.approx(np.array([RIGHT]))


def test_rates_no_better_than_chance_are_refused():
    with pytest.raises(ValueError, match="above false_alarm_rate"):
        FusionSettings(rates={"radar": {"hit_rate": 0.1, "false_alarm_rate": 0.2}})


@pytest.mark.parametrize("other", ["thermal", "foreground"])
def test_a_simulated_cue_adds_to_the_others_and_takes_nothing(other):
    real = cue(other, LEFT, RIGHT, level=170)
    alone, both = fuse(real), fuse(real, cue("polar", RIGHT), simulated=["polar"])
    assert (both.confidence >= alone.confidence).all()
    assert both.confidence[55, 120] > alone.confidence[55, 120]
    assert both.regions == pytest.approx(np.array([RIGHT, LEFT]))
    assert both.region_scores[0] > both.region_scores[1] == alone.region_scores[0]
