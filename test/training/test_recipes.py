import pytest

from polar_vehicle_detection.hypotheses import cue_network
from polar_vehicle_detection.recognition.windows.models import load_window_model


@pytest.mark.parametrize("name", ["polar_cue", "polar_window", "paper_vehicle"])
def test_a_trial_makes_a_model_that_opens(name, data, tmp_path, run_pvd, monkeypatch):
    pytest.importorskip("torch")
    code, printed = run_pvd("train", "shipped", name, "--data", data, "--work", tmp_path, "--trial")
    assert code == 0, printed
    if name == "polar_cue":
        monkeypatch.setattr(cue_network, "MODELS", tmp_path / "trial")
        cue_network.CueModel("polar")
    else:
        model = load_window_model(next(tmp_path.glob(f"trial/{name}.[on]*")))
        assert model.simulation_only == (name == "polar_window")
