import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core import event
from pydantic import TypeAdapter, ValidationError

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.polarimetry import pictures, stokes
from polar_vehicle_detection.polarimetry.layout import Layout
from polar_vehicle_detection.polarimetry.stage import StokesSettings, StokesStage
from polar_vehicle_detection.stamped import Frame, StokesFrame

SONY, LDDRS = (90, 45, 135, 0), (0, 135, 45, 90)
SHAPE = (128, 160)
THESIS = StokesSettings(method="thesis")


def mosaic(i, q=0.0, u=0.0, layout=SONY, sigma=0.0, shape=SHAPE):
    """Malus's law for each pixel."""
    angles = np.radians(np.tile(np.reshape(layout, (2, 2)), (shape[0] // 2, shape[1] // 2)))
    clean = (i + q * np.cos(2 * angles) + u * np.sin(2 * angles)) / 2
    return clean + np.random.default_rng(0).normal(0, sigma, shape)


def counts(*args, **kwargs):
    return np.rint(mosaic(*args, **kwargs)).astype(np.uint16)


def scene(blur=0.7):
    """An unpolarised picture with edges in all directions."""
    picture = np.full(SHAPE, 8000, np.float32)
    picture[21:60, 30:75] = 11000
    cv2.circle(picture, (110, 80), 25, 6000, -1)
    cv2.line(picture, (10, 120), (70, 80), 10000, 2)
    return cv2.GaussianBlur(picture, (0, 0), blur) if blur else picture


def significance(result):
    return np.hypot(result.q, result.u) / result.noise.repeat(2, 0).repeat(2, 1)


@pytest.mark.parametrize("layout", [SONY, LDDRS])
@pytest.mark.parametrize("method", ["adaptive", "thesis"])
@pytest.mark.parametrize("cells", [(1, 1), (2, 3), (40, 40)])
def test_known_readings_give_the_same_answer_in_any_layout(layout, method, cells):
    reading = {0: 1000, 45: 1200, 90: 1000, 135: 800}
    raw = np.tile(np.array([reading[a] for a in layout], np.uint16).reshape(2, 2), cells)
    result = StokesStage(StokesSettings(method=method), layout).process(Frame(7, raw))
    assert result.stamp_ns == 7 and result.valid.all()
    np.testing.assert_allclose(result.i, 2000, rtol=1e-5)
    np.testing.assert_allclose(pictures.dolp(result), 0.2, atol=1e-4)
    np.testing.assert_allclose(np.degrees(pictures.aolp(result)), 45, atol=0.01)


@given(st.permutations([0, 45, 90, 135]), st.floats(0.01, 1), st.floats(-1.55, 1.55))
def test_uniform_light_is_recovered(layout, degree, angle):
    q, u = 500 * degree * np.cos(2 * angle), 500 * degree * np.sin(2 * angle)
    result = stokes(mosaic(500, q, u, layout, shape=(12, 10)), layout)
    assert result.valid.all()
    np.testing.assert_allclose(result.dolp, degree, atol=1e-4)
    np.testing.assert_allclose(result.aolp, angle, atol=1e-3)


@pytest.mark.parametrize("layout", [[0, 45, 45, 90], [0, 45, 90], "sony", [0, 45, 90, 130], 3])
def test_a_bad_layout_is_refused(layout):
    with pytest.raises(InputError, match="once each"):
        stokes(np.ones((4, 4)), layout)
    with pytest.raises(ValidationError, match="once each"):
        TypeAdapter(Layout).validate_python(layout)


@pytest.mark.parametrize("layout", ["90, 45, 135, 0", [[90, 45], [-45, 0]], [90.0, 45, 135, 180]])
def test_layouts_as_people_write_them(layout):
    assert TypeAdapter(Layout).validate_python(layout) == SONY


@pytest.mark.parametrize(
    ("raw", "layout", "message"),
    [
        (np.ones((5, 4)), SONY, "even width and height, not 4x5"),
        (np.ones((4, 4, 3)), SONY, "one channel"),
        (np.ones((0, 0)), SONY, "shape"),
        (np.ones((4, 4), bool), SONY, "real numbers"),
        (np.ones((4, 4)), None, "needs its layout"),
    ],
)
def test_bad_frames_are_named(raw, layout, message):
    with pytest.raises(InputError, match=message):
        stokes(raw, layout)


def test_the_thesis_method_is_algorithm_3_1():
    raw = np.random.default_rng(1).uniform(900, 1100, (16, 20)).astype(np.float32)
    images = {}
    for (row, column), angle in zip(np.ndindex(2, 2), LDDRS, strict=True):
        shift = np.array([[1, 0, column / 2 - 0.25], [0, 1, row / 2 - 0.25]])
        images[angle] = cv2.warpAffine(
            raw[row::2, column::2], shift, (10, 8), borderMode=cv2.BORDER_REPLICATE
        )
    result = stokes(raw, LDDRS, settings=StokesSettings(method="thesis", repair_pixels=False))
    np.testing.assert_allclose(result.q[::2, 1::2], images[0] - images[90], atol=0.01)
    np.testing.assert_allclose(result.u[1::2, ::2], images[45] - images[135], atol=0.01)
    np.testing.assert_allclose(result.i[::2, ::2], sum(images.values()) / 2, atol=0.01)


@pytest.mark.parametrize("layout", [SONY, (0, 90, 45, 135), (0, 45, 90, 135)])
@pytest.mark.parametrize("blur", [0, 0.7])
@pytest.mark.parametrize("sigma", [0, 5])
def test_unpolarised_edges_raise_no_polarisation(layout, blur, sigma):
    raw = counts(scene(blur), layout=layout, sigma=sigma)
    result, plain = stokes(raw, layout), stokes(raw, layout, settings=THESIS)
    assert np.hypot(result.q, result.u).std() < 0.2 * np.hypot(plain.q, plain.u).std()
    assert np.mean(significance(result) > 5) < 0.005
    assert np.quantile(np.abs(result.i - 2.0 * raw), 0.99) < 10


@pytest.mark.parametrize("size", [4, 6, 12])
@pytest.mark.parametrize("corner", [40, 41])
def test_small_patches_survive(size, corner):
    q, window = np.zeros(SHAPE), np.s_[corner : corner + size, corner : corner + size]
    q[window] = -200
    result = stokes(counts(8000, q, sigma=8), SONY)
    assert result.q[window].mean() < -120
    assert np.median(significance(result)[window]) > 5
    assert np.abs(result.i - 8000).max() < 150  # no checkerboard stays in I


@pytest.mark.parametrize(("stripes", "lower_sigma"), [(0, 15), (5, 5)])
@pytest.mark.parametrize("settings", [THESIS, StokesSettings()])
def test_the_noise_is_the_real_error(stripes, lower_sigma, settings):
    rng, shape = np.random.default_rng(2), (256, 320)
    sigma = np.where(np.arange(256) < 128, 5, lower_sigma)[:, None]
    raw = 4000 + sigma * rng.normal(size=shape) + stripes * rng.normal(size=320)
    result = stokes(raw, SONY, settings=settings)
    for half in (np.s_[:112], np.s_[144:]):
        assert 0.7 < np.sqrt(np.mean(significance(result)[half] ** 2) / 2) < 1.4


def test_the_bias_of_dolp_is_removed():
    rng = np.random.default_rng(3)
    q, u = rng.normal(0, 10, (2, 200, 200)).astype(np.float32)
    i, valid, noise = np.full_like(q, 1000), q < 1e9, np.full((1, 1), 10, np.float32)
    assert pictures.dolp(StokesFrame(0, i, q, u, valid, noise)).mean() < 0.0045  # plainly 0.0125
    polarised = pictures.dolp(StokesFrame(0, i, q + 40, u, valid, noise))
    assert polarised.mean() == pytest.approx(0.04, abs=5e-4)  # plainly 0.0413


def test_aolp_matches_arctan2_and_stays_in_range():
    q, u = np.random.default_rng(4).normal(size=(2, 50, 50)).astype(np.float32)
    q[0, :2], u[0, :2] = (-1, 0), 0
    angle = pictures.aolp(StokesFrame(0, q, q, u, q < 9, q))
    assert -np.pi / 2 <= angle.min() < -1.5707 and angle.max() < np.pi / 2 and angle[0, 1] == 0
    np.testing.assert_allclose(angle[1:], np.arctan2(u, q)[1:] / 2, atol=2e-5)


def test_false_colour_follows_the_thesis_wheel():
    for q, colour in ((-100, (0, 0, 255)), (100, (255, 255, 0))):
        picture = pictures.false_color(stokes(mosaic(1000, q), SONY))
        assert np.abs(picture - np.array(colour)).max() <= 1
    assert pictures.false_color(stokes(mosaic(1000, sigma=3), SONY)).mean() < 15


@pytest.mark.parametrize("value", [0, 3000, 5000, 16383, np.nan, np.inf])
@pytest.mark.parametrize("place", [(50, 60), (0, 0), (127, 158), (1, 33)])
def test_a_lone_bad_pixel_is_repaired(value, place):
    raw = counts(8000, sigma=4).astype(np.uint16 if np.isfinite(value) else float)
    raw[place] = value
    result = stokes(raw, SONY)
    assert result.valid.all() and result.dolp.max() < 0.002
    assert abs(result.i[place] - 8000) < 40


@pytest.mark.parametrize("where", [np.s_[:, 31], np.s_[40], np.s_[40:42, 31:33]])
def test_dead_lines_and_clumps_are_repaired(where):
    raw = counts(8000, sigma=4)
    raw[where] = 0
    result = stokes(raw, SONY)
    assert result.dolp.max() < 0.002 and np.abs(result.i - 8000).max() < 50


def test_a_distant_hot_point_is_not_taken_for_a_bad_pixel():
    point = np.zeros(SHAPE)
    point[50, 60] = 4000
    intensity = 8000 + cv2.GaussianBlur(point, (0, 0), 0.6)
    result = stokes(counts(intensity, sigma=4), SONY)
    assert result.i[50, 60] == pytest.approx(intensity[50, 60], abs=100)
    assert np.hypot(result.q, result.u).max() < 50  # the point itself is 1760


@pytest.mark.parametrize("top", [255, 4095, 16383, 65520, 65535])
def test_saturated_objects_are_invalid_but_stay_in_the_picture(top):
    raw = counts(top, sigma=1)
    raw[40:60, 40:60] = raw[90:92, 20:40] = top
    result = stokes(raw, SONY)
    assert not result.valid[raw == top].any() and result.valid[:30].all()
    assert not result.dolp[raw == top].any() and result.i[raw == top].min() > 1.9 * top


@pytest.mark.parametrize("iqu", [(50, 50, -50), (0, 0, 0)])
def test_impossible_light_is_invalid(iqu):
    for result in (
        stokes(counts(*iqu), SONY),
        stokes(np.tile(iqu, (6, 7, 1)), format="stokes"),
    ):
        assert not result.valid.any() and not result.dolp.any()
        assert np.isfinite([result.i, result.q, result.u, result.aolp]).all()


def test_a_frame_of_nan_is_invalid():
    result = stokes(np.full(SHAPE, np.nan), SONY)
    assert not result.valid.any()
    assert np.isfinite([result.i, result.q, result.u]).all() and np.isfinite(result.noise).all()


@given(st.sampled_from([1e-6, 1 / 255, 4, 1e4]), st.sampled_from([-4000, 0, 30000]))
def test_gain_and_offset_change_nothing_but_the_scale(gain, offset):
    q = np.zeros(SHAPE)
    q[70:90, 20:50] = -150
    raw = mosaic(scene(), q, sigma=5)
    stage = StokesStage(StokesSettings(), SONY)
    first, second = (stage.process(Frame(0, x)) for x in (raw, gain * (raw + offset)))
    assert second.valid.all()
    np.testing.assert_allclose(second.q / gain, first.q, atol=0.5)
    np.testing.assert_allclose(second.noise / gain, first.noise, rtol=0.05)


def test_uneven_analysers_are_balanced():
    q = np.zeros(SHAPE)
    q[100:120, 20:50] = -150
    intensity = scene() + np.linspace(0, 3000, SHAPE[1])
    gain, offset = (
        np.tile(cell, (64, 80)) for cell in ([[1.02, 0.99], [0.98, 1.0]], [[30, -20], [-5, 15]])
    )
    raw = mosaic(intensity, q, sigma=4) * gain + offset
    result = StokesStage(StokesSettings(), SONY).process(Frame(0, raw))
    assert np.median(np.hypot(*(getattr(stokes(raw, SONY), plane) for plane in "qu"))) > 50
    assert np.median(np.hypot(result.q, result.u)) < 3
    assert result.q[102:118, 22:48].mean() == pytest.approx(-150, abs=10)
    for picture in (result.i, stokes(raw, SONY).i):
        assert np.abs(np.diff(picture[:16], 2)).mean() < 25  # noise alone gives 16


def test_an_even_camera_keeps_polarisation_that_fills_the_scene():
    raw = counts(scene(), -0.02 * scene(), sigma=4)
    result = StokesStage(StokesSettings(), SONY).process(Frame(0, raw))
    assert np.median(result.q / result.i) == pytest.approx(-0.02, abs=2e-4)


def test_frames_do_not_affect_each_other():
    stage, raw = StokesStage(StokesSettings(), SONY), counts(scene(), 50, sigma=4)
    first = stage.process(Frame(0, raw))
    kept = first.q.copy()
    stage.process(Frame(1, np.full(SHAPE, np.nan)))
    stage.process(Frame(1, counts(scene()[::-1], -900)))
    np.testing.assert_array_equal(first.q, kept)
    np.testing.assert_array_equal(stage.process(Frame(2, raw)).q, kept)


def test_angle_images_and_stokes_images():
    rng = np.random.default_rng(5)
    images = [level + rng.normal(0, 3, (61, 75)) for level in (1000, 1200, 1000, 800)]
    result = stokes(images, format="angles")
    np.testing.assert_allclose(result.u, images[1] - images[3], atol=0.01)
    assert result.dolp.mean() == pytest.approx(0.2, abs=1e-3)
    assert np.median(result.noise) == pytest.approx(3 * np.sqrt(2), rel=0.15)
    reordered = stokes(np.dstack(images[::-1]), (135, 90, 45, 0), format="angles")
    again = stokes([result.i, result.q, result.u], format="stokes")
    for other in (reordered, again):
        np.testing.assert_array_equal(other.dolp, result.dolp)
    with pytest.raises(InputError, match="one size"):
        stokes([*images[:3], np.ones((2, 2))], format="angles")


@pytest.mark.parametrize("name", ["sony-fruit.png", "sony-filters.png", "polarcam-street.tiff"])
def test_real_mosaics_agree_with_polanalyser_away_from_edges(data, name):
    polanalyser = pytest.importorskip("polanalyser")
    raw = cv2.imread(str(data / "mosaics" / name), cv2.IMREAD_ANYDEPTH)
    raw = raw[len(raw) // 8 * 2 :, len(raw) // 8 * 2 :][:700, :700].copy()
    layout = SONY if "sony" in name else (45, 0, 90, 135)
    # polanalyser returns the cell's pixels in the order 3, 1, 0, 2.
    angles = np.radians(np.take(layout, [3, 1, 0, 2]))
    peer = polanalyser.calcLinearStokes(polanalyser.demosaicing(raw), angles)
    i, q, u = np.moveaxis(cv2.blur(peer, (7, 7)), 2, 0)
    ours = stokes(raw, layout)
    slope = np.hypot(*np.gradient(i)) / i.clip(1)
    flat = ours.valid & (slope < np.median(slope)) & (i > 0.05 * i.max())
    degree = np.hypot(q, u) / i.clip(1)
    assert np.median(np.abs(ours.dolp - degree)[flat]) < 0.006
    turn = np.angle(np.exp(2j * ours.aolp) * (q - 1j * u)) / 2
    assert np.degrees(np.median(np.abs(turn[flat & (degree > 0.05)]))) < 2


def test_a_large_frame_has_no_seams_and_no_need_of_threads(monkeypatch):
    raw = counts(np.tile(scene(), (3, 1)), 50, sigma=4, shape=(384, 160))
    raw[190:194, 50:60], raw[::7, 100] = 16383, 0
    whole = StokesStage(StokesSettings(), SONY).process(Frame(0, raw))
    monkeypatch.setattr("polar_vehicle_detection.polarimetry.bands.BAND_PIXELS", 15_000)
    for threads in (1, 3):
        monkeypatch.setattr(cv2, "getNumThreads", lambda threads=threads: threads)
        banded = StokesStage(StokesSettings(), SONY).process(Frame(0, raw))
        for plane in ("i", "q", "u", "valid", "noise"):
            np.testing.assert_array_equal(getattr(banded, plane), getattr(whole, plane))
        np.testing.assert_array_equal(pictures.dolp(banded), pictures.dolp(whole))


def test_a_kept_view_is_never_written_over():
    kept = stokes(counts(8000, 400), SONY).q[5:9].T
    for _ in range(5):
        stokes(counts(8000, -400), SONY)
    np.testing.assert_allclose(kept, 400, atol=0.01)


@pytest.mark.parametrize("width", [2, 14, 18, 34, 66, 130])
def test_any_width_gives_the_mirror_image_of_its_mirror_image(width):
    raw = counts(scene()[:, :width], 80, sigma=4, shape=(128, width))
    settings = StokesSettings(repair_pixels=False, smoothing_passes=0, balance_analysers=False)
    result = stokes(raw, SONY, settings=settings)
    mirrored = stokes(raw[:, ::-1], (45, 90, 0, 135), settings=settings)
    np.testing.assert_allclose(mirrored.q[:, ::-1], result.q, atol=0.5)


@pytest.mark.parametrize("format", ["mosaic", "angles", "stokes"])
def test_no_kind_of_frame_waits_for_numba(format):
    stage = StokesStage(StokesSettings(), SONY, format=format)
    shape = {"mosaic": (40, 50), "angles": (41, 50, 4), "stokes": (41, 50, 3)}[format]
    with event.install_recorder("numba:compile") as compiled:
        for dtype in (np.uint8, np.uint16, ">u2", np.int32, np.float32, float):
            pixels = np.random.default_rng(0).uniform(0, 256, shape).astype(dtype)
            pixels.flags.writeable = False
            for view in (pixels, pixels[::-1], pixels[:2, :2]):
                pictures.false_color(stage.process(Frame(0, view)))
    assert not compiled.buffer
