"""The test suites are fixed. If this fails, figures measured on them no longer compare."""

import json
from pathlib import Path

import numpy as np
import pytest

from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.simulator import Simulator
from polar_vehicle_detection.simulation.stills import SEEDS
from polar_vehicle_detection.simulation.suites import DEMO, suite

FIXED = json.loads(Path(__file__).with_name("test_suite.json").read_text())
FIELD = json.loads(Path(__file__).with_name("field_suite.json").read_text())


def fingerprint(settings):
    simulator = Simulator(settings.model_copy(update={"size": (80, 64), "visible_size": (64, 40)}))
    frame, truth = simulator.lwir(1.0)
    return [
        len(simulator.world.renderer.bodies),
        sum(actor.x_m for actor in simulator.world.actors),
        frame.pixels.mean(),
        truth.stokes.i.std(),
        np.hypot(truth.stokes.q, truth.stokes.u).mean(),
        simulator.visible(1.0).pixels.mean() if settings.visible else len(truth.vehicles),
    ]


@pytest.mark.parametrize("name", FIXED["clips"])
def test_each_clip_is_as_it_was_fixed(name):
    settings, fixed = suite("test")[name], FIXED["clips"][name]
    assert settings == SceneSettings(**FIXED["settings"] | fixed["settings"])
    assert fingerprint(settings) == pytest.approx(fixed["fingerprint"], rel=2e-3)


def test_the_field_suite_has_the_settings_that_were_fixed():
    shared = {"speed_mps": 3, "duration_s": 1.5, "rate_hz": 2, "visible": False}
    assert len(suite("field-test")) == 36
    for seed, (name, settings) in enumerate(suite("field-test").items(), 4000):
        condition, scenery = name[:-2].split("-", 1)
        own = {"seed": seed, "condition": condition, "scenery": scenery}
        assert settings == SceneSettings(**FIXED["settings"] | shared | own)


@pytest.mark.parametrize("name", FIELD)
def test_field_clips_are_as_they_were_fixed(name):
    assert fingerprint(suite("field-test")[name]) == pytest.approx(FIELD[name], rel=2e-3)


@pytest.mark.parametrize("scenery", ["distant", "side-on", "hidden"])
def test_a_fields_vehicles_are_cold_and_stand_as_its_name_says(scenery):
    scene = suite("field-tune")[f"day-{scenery}-0"].model_copy(update={"size": (320, 256)})
    vehicles = Simulator(scene).lwir(0)[1].vehicles
    assert len(vehicles) >= 4 and not any(each.hot or each.moving for each in vehicles)
    places = np.array([complex(*each.position_m[:2]) for each in vehicles])
    aspects = np.angle(places) - [each.heading_rad for each in vehicles]
    hidden_share = np.median([each.occluded_share for each in vehicles])
    assert (abs(places).min() > 49) == (scenery == "distant")
    assert (abs(np.cos(aspects)).max() < 0.35) == (scenery == "side-on")
    assert (0.25 < hidden_share < 0.7) == (scenery == "hidden")


def test_the_suites_the_demo_and_stills_share_no_seed():
    assert list(suite("test")) == list(FIXED["clips"])
    splits = ("test", "tune", "train", "field-test", "field-tune")
    seeds = [s.seed for split in splits for s in suite(split).values()]
    assert len({*seeds, DEMO.seed}) == len(seeds) + 1
    assert max(seeds) < SEEDS[0]
