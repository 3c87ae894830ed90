import numpy as np
import pytest

from polar_vehicle_detection import stokes
from polar_vehicle_detection.polarimetry.panels import MARGIN_PX, NO_VALUE, Panels


def light(degree, angle_deg, shape=(64, 400)):
    """Polarised on the right, and with a ramp of intensity."""
    i = np.tile(np.linspace(1000.0, 3000, shape[0])[:, None], shape[1])
    polarised = (
        i * degree * np.exp(2j * np.radians(angle_deg)) * (np.arange(shape[1]) > shape[1] / 2)
    )
    planes = np.dstack([i, polarised.real, polarised.imag])
    return stokes(planes + np.random.default_rng(0).normal(0, 0.1, planes.shape), format="stokes")


def place_on_legend(picture, legend, at):
    """Read a pixel as a person would: return where its colour is along the legend, 0 to 1."""
    bar = legend[20, MARGIN_PX:-MARGIN_PX].astype(int)
    return abs(bar - picture[at]).sum(axis=1).argmin() / (len(bar) - 1)


@pytest.mark.parametrize(("degree", "angle_deg"), [(0.015, -60), (0.05, 10), (0.7, 75)])
def test_the_legends_give_back_the_true_values(degree, angle_deg):
    panels, at = Panels(light(degree, angle_deg), (400, 64)), (16, 300)
    assert place_on_legend(*panels.intensity(), at) == pytest.approx(0.25, abs=0.03)
    assert place_on_legend(*panels.dolp(), at) * panels.top_dolp == pytest.approx(degree, rel=0.05)
    assert 180 * place_on_legend(*panels.aolp(), at) - 90 == pytest.approx(angle_deg, abs=2)
    picture = panels.false_color()[0]
    assert picture[at].max() / 255 * panels.top_dolp == pytest.approx(degree, rel=0.05)
    assert picture[:, :190].mean() < 2
    assert (panels.aolp()[0][:, :190] == NO_VALUE).mean() > 0.95


@pytest.mark.parametrize("shape", [(2, 2), (8, 3000), (3000, 8)])
@pytest.mark.parametrize("level", [0, 100, np.nan])
def test_any_frame_is_drawn_and_described(shape, level):
    result = stokes(np.full(shape, level, float), (0, 135, 45, 90))
    assert result.draw().dtype == np.uint8 and max(result.draw().shape) < 3000
    assert result._repr_png_().startswith(b"\x89PNG")
    assert f"{shape[1]}x{shape[0]}" in repr(result)
