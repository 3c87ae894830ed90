from itertools import islice, permutations

import cv2
import numpy as np
import pytest

from polar_vehicle_detection.io.bags.reader import BagReader
from polar_vehicle_detection.io.frames.images import read_image
from polar_vehicle_detection.io.frames.sources import open_frames
from polar_vehicle_detection.pipeline import symptoms as doubts
from polar_vehicle_detection.pipeline.intake import Intake
from polar_vehicle_detection.pipeline.rig import Rig, load_rig
from polar_vehicle_detection.stamped import NS_PER_S, Frame

LAYOUT, MIRRORED = (0, 135, 45, 90), (0, 45, 135, 90)
MOUNT = {"xyz_m": [0, 0, 1.8]}


def doubt(pictures, kind="polarimeter", layout=LAYOUT, **camera):
    camera |= {"kind": kind, "layout": layout if kind == "polarimeter" else None}
    intake = Intake(Rig(cameras={"lwir": camera}))
    for index, pixels in enumerate(pictures):
        intake.admit("lwir/image_raw", Frame(index * 2 * NS_PER_S, pixels))
    return intake.symptom("lwir/image_raw")


def as_8_bits(pixels):
    low, high = np.percentile(pixels, [1, 99])
    return ((pixels - low) / (high - low) * 255).clip(0, 255).astype(np.uint8)


def as_jpeg(pixels):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], -1)


@pytest.fixture(scope="module")
def mosaics(drive):
    topic = load_rig(drive / "rig.yaml").cameras["lwir"].topic
    return [frame.pixels for _, frame in islice(BagReader(drive / "bag").items([topic]), 3)]


@pytest.mark.parametrize("palette", [cv2.COLORMAP_INFERNO, cv2.COLORMAP_JET, cv2.COLORMAP_HOT])
def test_a_palette_is_noticed_once(thermal_frames, palette, caplog):
    coloured = [cv2.applyColorMap(as_8_bits(f.pixels), palette) for f, _ in thermal_frames[:5]]
    assert doubt(coloured, "thermal") == doubts.PALETTE
    assert caplog.text.count("false colour") == 1
    assert doubt(coloured, "visible") == doubt(coloured[:2], "thermal") == ""


def test_grey_with_a_coloured_logo_is_no_palette(thermal_frames):
    pictures = [np.dstack([as_8_bits(frame.pixels)] * 3) for frame, _ in thermal_frames[:3]]
    for picture in pictures:
        picture[:60, :200] = (255, 80, 0)
    assert doubt(map(as_jpeg, pictures), "thermal") == ""


def test_a_spoilt_mosaic_is_noticed(mosaics):
    assert doubt(mosaics) == doubt(map(as_8_bits, mosaics)) == ""
    assert doubt(as_jpeg(as_8_bits(one)) for one in mosaics) == doubts.COMPRESSED
    for size in ((640, 480), (480, 384), (1280, 1024)):
        assert doubt(cv2.resize(one, size) for one in mosaics) == doubts.RESIZED


def test_the_road_shows_every_wrong_layout_but_the_mirrored_one(mosaics):
    for layout in permutations(LAYOUT):
        found = doubt(mosaics, layout=layout, mount=MOUNT)
        assert bool(found) == (layout not in (LAYOUT, MIRRORED)), layout
        assert not found or f"{list(MIRRORED)} or {list(LAYOUT)}" in found
    assert doubt(mosaics, layout=(0, 45, 90, 135)) == doubts.MISPAIRED


def test_unequal_analysers_in_unpolarised_light_are_no_wrong_layout(thermal_frames):
    gains = np.tile([[1.03, 0.99], [0.98, 1.02]], (256, 320))
    assert doubt([frame.pixels * gains for frame, _ in thermal_frames[:3]], mount=MOUNT) == ""


def test_real_frames_raise_no_doubt(data):
    for name, layout in (
        ("sony-fruit.png", "90,45,135,0"),
        ("polarcam-street.tiff", "45,0,90,135"),
    ):
        mosaic = read_image(data / "mosaics" / name)
        assert doubt([mosaic, mosaic // 2, mosaic], layout=layout) == ""
    for path in ("thermal-drive/frames", "thermal-clips/bus-stops.mp4"):
        frames = [frame.pixels for frame in islice(open_frames(data / path, 10), 0, 15, 5)]
        assert doubt(frames, "thermal") == ""
