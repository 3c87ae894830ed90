import re
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.nodes.launch.plan import Options
from polar_vehicle_detection.nodes.launch.processes import plan_processes
from polar_vehicle_detection.nodes.launch.transport import PROFILE_VARIABLES, transport_environment
from polar_vehicle_detection.pipeline.rig import STAGE_SECTIONS

RIG = "cameras: {lwir: {kind: thermal, mount: {xyz_m: [1, 2, 3], rpy_deg: [0, 30, 90]}}}\n"


def plan(tmp_path, text=RIG, **options):
    (tmp_path / "rig.yaml").write_text(text)
    return {one.name: one for one in plan_processes(Options(tmp_path / "rig.yaml", **options))}


def test_a_fixed_thermal_sensor_gets_its_nodes(tmp_path):
    nodes = ("thermal_hypotheses", "foreground", "fusion", "recognition", "tracker", "display")
    composed = plan(tmp_path, platform="static", rviz=True)
    assert (list(composed), composed["stages"].arguments) == (
        ["stages", "lwir_mount", "rviz"],
        nodes,
    )
    assert list(plan(tmp_path, platform="static", process_per_node=True)) == [*nodes, "lwir_mount"]
    assert list(plan(tmp_path, RIG + "publish_tf: false", single_process=True)) == ["pipeline"]


def test_a_host_runs_only_its_share(tmp_path):
    assert plan(tmp_path, only="tracker, display")["stages"].arguments == ("tracker", "display")
    with pytest.raises(InputError, match="no `stokes` node"):
        plan(tmp_path, only="stokes")


def test_the_camera_frame_on_tf_is_an_optical_one(tmp_path):
    words = plan(tmp_path)["lwir_mount"].arguments
    given = dict(zip(words[::2], words[1::2], strict=True))
    assert [float(given[f"--{axis}"]) for axis in "xyz"] == [1, 2, 3]
    turn = Rotation.from_quat([float(given[f"--q{axis}"]) for axis in "xyzw"])
    # It looks left and 30 degrees down, so the picture's right is the platform's front.
    assert turn.apply([0, 0, 1]) == pytest.approx([0, np.sqrt(3) / 2, -0.5], abs=1e-6)
    assert turn.apply([1, 0, 0]) == pytest.approx([1, 0, 0], abs=1e-6)
    assert given["--child-frame-id"] == "lwir_optical_frame"


def test_faults_are_found_before_any_node_starts(tmp_path):
    with pytest.raises(InputError, match="no file or folder"):
        plan(tmp_path, sources=("lost.mp4",))
    with pytest.raises(InputError, match="already exists"):
        plan(tmp_path, out=tmp_path)
    with pytest.raises(InputError, match="not a readable ONNX model"):
        plan(tmp_path, RIG + "recognition: {detector_model: rig.yaml}")


def test_colcon_installs_a_program_for_every_node():
    cmake = (Path(__file__).parents[2] / "CMakeLists.txt").read_text()
    installed = re.search(r"foreach\(node (.*?)\)", cmake, re.DOTALL)[1].split()[1:]
    cues = Path(__file__).parents[2] / "polar_vehicle_detection" / "pipeline" / "cues.py"
    installed += re.findall(re.search(r'MATCHALL "(.*?)"', cmake)[1], cues.read_text())
    assert set(installed) == {
        *STAGE_SECTIONS,
        "site",
        "pipeline",
        "driver",
        "replay",
        "recorder",
        "vision",
    }


@pytest.mark.parametrize("variable", PROFILE_VARIABLES)
def test_a_users_own_dds_profile_is_left_alone(monkeypatch, variable):
    for name in PROFILE_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    assert Path(transport_environment()[variable]).is_file()
    monkeypatch.setenv(variable, "mine.xml")
    assert transport_environment() == {}
