import numpy as np
import pytest

from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.offline import run_offline
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.simulation.simulator import Simulator
from polar_vehicle_detection.simulation.suites import DEMO
from polar_vehicle_detection.stamped import Frame

POLARIMETER = {"kind": "polarimeter", "layout": DEMO.layout}


@pytest.fixture(scope="module")
def mosaics():
    simulator = Simulator(DEMO.model_copy(update={"size": (320, 256), "duration_s": 0.5}))
    return [simulator.lwir(index / 10)[0] for index in range(4)]


def shown(cameras, items):
    results = list(run_offline(Rig(cameras=cameras), items, [topics.OVERLAY, topics.POLARISATION]))
    wanted = (topics.OVERLAY, topics.POLARISATION)
    return [[item.pixels for topic, item in results if topic == name] for name in wanted]


def test_the_overlay_has_a_red_road_beside_the_intensity_even_after_a_blank_frame(mosaics):
    frames = [*mosaics[:3], Frame(mosaics[3].stamp_ns, 0 * mosaics[3].pixels)]
    overlays, sheets = shown({"lwir": POLARIMETER}, [(topics.raw("lwir"), f) for f in frames])
    assert [overlay.shape for overlay in overlays] == [(512, 1280, 3)] * 4
    grey, (blue, green, red) = np.median(overlays[0][-60:].reshape(60, 2, 640, 3), axis=(0, 2))
    assert np.ptp(grey) == 0 and red > 60 + max(blue, green)
    assert len(sheets) == 2  # five a second


def test_a_second_cameras_polarisation_has_its_sheet_but_is_not_in_the_overlay(mosaics):
    items = [(topics.raw(name), mosaics[0]) for name in ("lwir", "eye")]
    overlays, sheets = shown({"eye": {"kind": "visible"}, "lwir": POLARIMETER}, items)
    assert overlays[0].shape == (512, 640, 3) and len(sheets) == 1
