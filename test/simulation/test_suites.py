"""The test suite is fixed. If this fails, figures measured on it no longer compare."""

import json
from pathlib import Path

import numpy as np
import pytest

from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.simulator import Simulator
from polar_vehicle_detection.simulation.stills import SEEDS
from polar_vehicle_detection.simulation.suites import DEMO, suite

FIXED = json.loads(Path(__file__).with_name("test_suite.json").read_text())


def fingerprint(settings):
    simulator = Simulator(settings.model_copy(update={"size": (80, 64), "visible_size": (64, 40)}))
    frame, truth = simulator.lwir(1.0)
    return [
        len(simulator.world.renderer.bodies),
        sum(actor.x_m for actor in simulator.world.actors),
        frame.pixels.mean(),
        truth.stokes.i.std(),
        np.hypot(truth.stokes.q, truth.stokes.u).mean(),
        simulator.visible(1.0).pixels.mean(),
    ]


@pytest.mark.parametrize("name", FIXED["clips"])
def test_each_clip_is_as_it_was_fixed(name):
    settings, fixed = suite("test")[name], FIXED["clips"][name]
    assert settings == SceneSettings(**FIXED["settings"] | fixed["settings"])
    assert fingerprint(settings) == pytest.approx(fixed["fingerprint"], rel=2e-3)


def test_the_suites_the_demo_and_stills_share_no_seed():
    assert list(suite("test")) == list(FIXED["clips"])
    seeds = [s.seed for split in ("test", "tune", "train") for s in suite(split).values()]
    assert len({*seeds, DEMO.seed}) == len(seeds) + 1
    assert max(seeds) < SEEDS[0]
