import csv

import numpy as np
import pytest
from click.testing import CliRunner
from pycocotools.coco import COCO

from polar_vehicle_detection.cli.simulate import command
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.bags.reader import BagReader
from polar_vehicle_detection.io.frames.images import read_image
from polar_vehicle_detection.io.yaml_file import read_yaml
from polar_vehicle_detection.pipeline.rig import load_rig
from polar_vehicle_detection.pipeline.rig.cameras import load_camera
from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.simulator import Simulator

SHORT = ("--duration-s", 0.2, "--size", 160, 128, "--no-visible")


def simulate(out, *options):
    CliRunner().invoke(command, list(map(str, ("--out", out, *options))), catch_exceptions=False)


def test_the_bag_rig_and_truth_describe_the_scene(tmp_path):
    simulate(tmp_path, "--scene", "demo", *SHORT[:-1])
    simulator = Simulator(SceneSettings(**read_yaml(tmp_path / "scene.yaml")))
    frame, truth = simulator.lwir(1 / 12)
    rig = load_rig(tmp_path / "rig.yaml")
    assert rig.primary == "lwir"
    for name, camera in simulator.cameras.items():
        loaded = load_camera(rig.cameras[name])
        assert loaded.mount == camera.mount
        assert loaded.intrinsics.matrix == pytest.approx(camera.intrinsics.matrix)
    bag = BagReader(tmp_path / "bag")
    assert {"/odom", "/visible/image_raw", "/lwir/camera_info"} < set(bag.topics)
    stored = [item for _, item in bag.items(["/lwir/image_raw"])][1]
    assert stored.stamp_ns == frame.stamp_ns
    assert np.array_equal(stored.pixels, frame.pixels)
    assert np.array_equal(read_image(tmp_path / "masks/000001.png"), truth.instances)
    rows = [
        r for r in csv.DictReader((tmp_path / "truth.csv").read_text().split()) if r["frame"] == "1"
    ]
    assert [float(row["x_m"]) for row in rows] == pytest.approx(
        [vehicle.position_m[0] for vehicle in truth.vehicles], abs=1e-3
    )


def test_stills_are_a_coco_set_whose_boxes_fit_the_masks(tmp_path):
    simulate(tmp_path, "--stills", 6, "--size", 160, 128, "--condition", "night")
    coco = COCO(tmp_path / "images.json")
    assert [category["name"] for category in coco.cats.values()] == ["car", "suv", "lgv", "hgv"]
    assert {image["condition"] for image in coco.imgs.values()} == {"night"}
    assert len(coco.imgs) == 6 < len(coco.anns)
    for found in coco.anns.values():
        name = coco.imgs[found["image_id"]]["file_name"]
        assert read_image(tmp_path / name).dtype == np.uint16
        y, x = np.nonzero(
            read_image(tmp_path / name.replace("images", "masks")) == found["instance"]
        )
        assert found["bbox"] == [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]


def test_overwriting_is_asked_for_and_removes_only_earlier_results(tmp_path):
    simulate(tmp_path, *SHORT)
    (tmp_path / "masks/mine.png").touch()
    with pytest.raises(InputError, match="--overwrite"):
        simulate(tmp_path, *SHORT)
    simulate(tmp_path, *SHORT, "--rate-hz", 5, "--overwrite")
    assert {path.name for path in (tmp_path / "masks").iterdir()} == {"000000.png", "mine.png"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--size", 161, 128), "size"),
        (("--condition", "fog"), "overcast"),
        (("--duration-s", "nan"), "duration_s"),
        (("--seed", -1), "seed"),
        (("--scene", "test/night"), "night-mast-0"),
        (("--scene", "demo", "--stills", 3), "--scene"),
    ],
)
def test_bad_options_are_named_before_anything_is_written(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()
