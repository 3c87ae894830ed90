"""The renderer against closed-form values, and against what the thesis observed."""

import numpy as np
import pytest
from scipy import constants, integrate

from polar_vehicle_detection.geometry.camera import Mount
from polar_vehicle_detection.simulation.materials import (
    ASPHALT,
    GLASS,
    WATER,
    fresnel,
    rough_fresnel,
)
from polar_vehicle_detection.simulation.mesh import facets
from polar_vehicle_detection.simulation.renderer import Pinhole, Renderer
from polar_vehicle_detection.simulation.vehicles import vehicle_mesh
from polar_vehicle_detection.simulation.weather import Weather

AIR_K = 290.0
CLEAR = Weather(AIR_K, 0.0, 0.0, 0.0, 0.5, 0.0, 0.0, 1.0)
ENCLOSED = CLEAR._replace(sky_emissivity=1.0)
SQUARE = np.array([(-1.0, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])


def planck(kelvin):
    h, c, k = constants.h, constants.c, constants.k
    return integrate.quad(lambda um: um**-5 / np.expm1(h * c / (um * 1e-6 * k * kelvin)), 8, 12)[0]


def render(meshes, weather, xyz_m, rpy_deg, focal_px=300):
    poses = np.tile([0.0, 0, 1, 0], (len(meshes), 1))
    still, skyline = np.zeros(len(meshes), bool), np.zeros((2, 50), np.float32)
    renderer = Renderer(meshes, poses, still, weather, skyline, 500, -25)
    view = Pinhole(Mount(xyz_m=xyz_m, rpy_deg=rpy_deg).base_from_optical(), (128, 128), focal_px)
    return renderer.shade(renderer.sample(view, poses), view, poses, visible=False)


def centre(stokes):
    return stokes[63:65, 63:65].mean((0, 1))


def car_on_road(hot):
    car = vehicle_mesh("car", np.array([4.4, 1.8, 1.45]), hot, False, np.random.default_rng(0))
    return [facets(900 * SQUARE, ASPHALT), car]


def test_fresnel_at_normal_incidence_and_at_brewsters_angle():
    s, p = fresnel(1.5, np.array([1.0, np.cos(np.arctan(1.5)), 0.0]))
    assert s == pytest.approx([0.04, (1.25 / 3.25) ** 2, 1])
    assert p == pytest.approx([0.04, 0, 1])


def test_roughness_lowers_polarisation_and_none_is_fresnel():
    cosine = np.array([0.35])
    s, p = fresnel(1.5, cosine)
    assert rough_fresnel(1.5, 0, cosine)[0] == pytest.approx(np.append(s + p, s - p) / 2)
    assert (np.diff([rough_fresnel(1.5, r, cosine)[0, 1] for r in (0, 0.2, 0.4, 0.8)]) < 0).all()


@pytest.mark.parametrize("incidence_deg", [30, 55, 70])
@pytest.mark.parametrize("heat_k", [30, -30])
def test_water_follows_equation_2_38(incidence_deg, heat_k):
    pond = [facets(900 * SQUARE, WATER._replace(mottle=0), heat_k)]
    i, q, u = centre(render(pond, ENCLOSED, (0, 0, 1), (0, 90 - incidence_deg, 0)))
    # The sine and tangent form of Fresnel's equations.
    outside = np.radians(incidence_deg)
    inside = np.arcsin(np.sin(outside) / (1.22 + 0.05j))
    s, p = (abs(f(outside - inside) / f(outside + inside)) ** 2 for f in (np.sin, np.tan))
    own, around = planck(AIR_K + heat_k) / planck(293.15), planck(AIR_K) / planck(293.15)
    assert i == pytest.approx(own + (s + p) / 2 * (around - own), rel=2e-3)
    assert q == pytest.approx((s - p) / 2 * (around - own), rel=0.03)
    assert abs(u) < 1e-5


def test_emission_is_polarised_along_the_normal_as_the_picture_shows_it():
    # A warm pane whose normal points up and to the right, at 30 degrees from the horizontal.
    normal = np.array([-0.5, -np.cos(np.pi / 6), np.sin(np.pi / 6)])
    axes = np.linalg.svd(normal[None])[2][1:]
    pane = facets(SQUARE[:, :2] @ axes + (5, 0, 3), GLASS, 30)
    _, q, u = centre(render([facets(SQUARE, ASPHALT), pane], ENCLOSED, (0, 0, 3), (0, 0, 0)))
    assert np.degrees(np.arctan2(u, q)) / 2 == pytest.approx(30, abs=0.5)


def test_road_and_roof_are_polarised_vertically():
    for x_m, height_m in ((-30, 0), (-0.3, 1.44)):
        i, q, u = centre(
            render(car_on_road(False), CLEAR, (x_m - 8, 0, height_m + 3), (0, 20.6, 0))
        )
        assert -0.04 < q / i < -0.004
        assert abs(u) < 0.1 * abs(q)


def test_the_reflection_under_a_hot_car_is_polarised_horizontally():
    def under(hot):
        # Seen from the side, these pixels are the road between the wheels.
        stokes = render(car_on_road(hot), CLEAR, (0, -12, 1.5), (0, 7.4, 90), 900)
        return stokes[63:80, 32:96, 1].mean(1).max()

    assert under(hot=True) > 5e-4
    assert under(hot=False) < 1e-4


def test_nothing_shows_in_thermal_equilibrium():
    meshes = car_on_road(False)
    meshes[1].vertices[..., 6] = 0
    stokes = render(meshes, ENCLOSED, (-7, 4, 2), (0, 10, -30), 150)
    assert stokes[..., 0] == pytest.approx(planck(AIR_K) / planck(293.15), rel=1e-3)
    assert abs(stokes[..., 1:]).max() < 1e-6
