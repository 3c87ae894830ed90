import os
from pathlib import Path

import pytest
from hypothesis import settings

import polar_vehicle_detection  # noqa: F401 (It turns telemetry off, so it comes first.)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which are not part of the repository."""
    folder = Path(os.environ.get("PVD_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real recordings: set PVD_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def drive(tmp_path_factory):
    """A short simulated drive with a polarimeter, a visible camera and odometry."""
    from polar_vehicle_detection.simulation.recording import write_recording
    from polar_vehicle_detection.simulation.suites import DEMO

    folder = tmp_path_factory.mktemp("drive")
    write_recording(DEMO.model_copy(update={"duration_s": 1.0}), folder)
    return folder


@pytest.fixture(scope="session")
def thermal_frames():
    """Twelve simulated thermal frames from a moving car, with each one's truth."""
    from polar_vehicle_detection.simulation.simulator import Simulator
    from polar_vehicle_detection.simulation.suites import DEMO

    simulator = Simulator(DEMO.model_copy(update={"kind": "thermal", "visible": False}))
    return [simulator.lwir(index / 10) for index in range(12)]


@pytest.fixture
def run_pvd(monkeypatch, capsys):
    """Run the command in this process. Return its exit code and all that it printed."""
    from polar_vehicle_detection.cli.main import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["pvd", *map(str, arguments)])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as stop:
            main()
        printed, code = "".join(capsys.readouterr()), stop.value.code
        return (1, printed + code) if isinstance(code, str) else (code, printed)

    return run


@pytest.fixture(scope="session")
def robot_bag(tmp_path_factory, thermal_frames):
    """Those frames as a robot records them: with TF, one CameraInfo, and the odometry of an IMU
    that is turned by 90 degrees. Its base_link is 0.4 m above the road. Beside the bag, `plain`
    has the same drive with the base's own odometry, and `plain.yaml` its mount.
    """
    from dataclasses import replace

    import numpy as np

    from polar_vehicle_detection.geometry.camera import Calibration
    from polar_vehicle_detection.io.bags.writer import BagWriter
    from polar_vehicle_detection.simulation.simulator import Simulator
    from polar_vehicle_detection.simulation.suites import DEMO
    from polar_vehicle_detection.stamped import Link, Odometry, Transforms

    simulator = Simulator(DEMO.model_copy(update={"kind": "thermal", "visible": False}))
    camera, folder = simulator.cameras["lwir"], tmp_path_factory.mktemp("robot")
    imu = np.array([[0.0, -1, 0, 1], [1, 0, 0, 0], [0, 0, 1, 0.7], [0, 0, 0, 1]])
    down = np.eye(4)
    down[2, 3] = -0.4
    frames = {"base_footprint": np.eye(4), "imu": imu, "boson": camera.base_from_optical}
    links = tuple(Link("base_link", name, down @ pose) for name, pose in frames.items())
    with BagWriter(folder / "bag") as robot, BagWriter(folder / "plain") as plain:
        for number, (frame, _) in enumerate(thermal_frames[:8]):
            base = simulator.odometry(number / 10)
            velocity = base.velocity_mps + np.cross(base.turn_rate_radps, imu[:3, 3])
            twist = velocity @ imu[:3, :3], base.turn_rate_radps
            turned = Odometry(base.stamp_ns, base.pose @ imu, *twist, child_frame_id="imu")
            robot.write("ins/odometry", turned, "world")
            plain.write("odom", base, "odom")
            for bag, name in ((robot, "boson"), (plain, "")):
                if not number:
                    bag.write(
                        "ir/camera_info", Calibration(frame.stamp_ns, camera.intrinsics), name
                    )
                bag.write("ir/image_raw", replace(frame, frame_id=name), "")
        robot.write("tf_static", Transforms(frame.stamp_ns, links), "")
    mount = camera.mount.model_dump_json(include={"xyz_m", "rpy_deg"})
    (folder / "plain.yaml").write_text(f"cameras: {{lwir: {{kind: thermal, mount: {mount}}}}}")
    return folder / "bag"
