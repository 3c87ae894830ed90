import os
from pathlib import Path

import pytest
from hypothesis import settings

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
