from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from polar_vehicle_detection.cli.stokes import command
from polar_vehicle_detection.errors import InputError

READINGS = {0: 1000, 45: 1200, 90: 1000, 135: 800}
RAW = np.tile(np.array([[1000, 1200], [800, 1000]], np.uint16), (8, 10))
SONY = " --layout 90,45,135,0"


def run(arguments):
    result = CliRunner().invoke(command, arguments.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = {f"i{angle}": np.full_like(RAW, value) for angle, value in READINGS.items()}
    iqu = {"i": 2000.0, "q": 0.0, "u": 400.0}
    planes = {name: np.full(RAW.shape, value, np.float32) for name, value in iqu.items()}
    Path("many").mkdir()
    pictures = {"raw": RAW, "many/a": RAW, "many/b": RAW, "odd": RAW[1:], **images}
    pictures |= {"grey": np.dstack([RAW] * 3), "colour": np.dstack([RAW, RAW, RAW // 2])}
    for name, pixels in pictures.items():
        cv2.imwrite(f"{name}.png", pixels)
    for name, pixels in planes.items():
        cv2.imwrite(f"{name}.tiff", pixels)
    cv2.imwritemulti("pages.tiff", list(images.values()))
    np.save("last.npy", np.dstack(list(images.values())))
    np.save("first.npy", np.stack(list(planes.values())))
    np.savez("angles.npz", **images)
    np.savez("planes.npz", **planes)


@pytest.mark.parametrize(
    "arguments",
    [
        "raw.png" + SONY,
        "grey.png --method thesis" + SONY,
        "i0.png i45.png i90.png i135.png --format angles",
        "i90.png i45.png i135.png i0.png --format angles" + SONY,
        "pages.tiff --format angles",
        "last.npy --format angles",
        "angles.npz --format angles" + SONY,
        "i.tiff q.tiff u.tiff --format stokes",
        "first.npy --format stokes",
        "planes.npz --format stokes",
    ],
)
def test_every_form_of_input_gives_the_same_arrays(arguments):
    run(arguments + " --out out.npz")
    with np.load("out.npz") as arrays:
        for name, value in {"i": 2000, "q": 0, "u": 400, "valid": 1, "dolp": 0.2}.items():
            assert arrays[name].shape == RAW.shape
            np.testing.assert_allclose(arrays[name], value, atol=0.01)


def test_folders_pictures_and_earlier_results():
    Path("many/c.png").write_bytes(b"damaged")
    run("many --out arrays" + SONY)
    run("many --pictures --out pictures" + SONY)
    run("raw.png --out one.png" + SONY)
    assert sorted(path.name for path in Path("arrays").iterdir()) == ["a.npz", "b.npz"]
    np.testing.assert_array_equal(cv2.imread("one.png"), cv2.imread("pictures/b.png"))
    with pytest.raises(InputError, match="already exists"):
        run("raw.png --out one.png" + SONY)
    assert cv2.imread("one.png").shape[0] > 512
    run("raw.png --out one.png --overwrite --plain" + SONY)
    assert cv2.imread("one.png").shape[:2] == cv2.imread("raw.png").shape[:2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("raw.png --out o.npz", "needs its layout"),
        ("odd.png --out o.npz" + SONY, "odd.png: .* not 20x15"),
        ("colour.png --out o.npz" + SONY, "one channel"),
        ("many --out o.npz" + SONY, "must be a folder"),
        ("raw.png --out o.txt" + SONY, "ends in .npz or .png"),
        ("raw.png --out raw.png --overwrite" + SONY, "replace the input"),
        ("raw.png grey.png --out o.npz" + SONY, "2 inputs"),
        ("i0.png i45.png i90.png odd.png --format angles --out o.npz", "one size"),
        ("pages.tiff --format stokes --out o.npz", "4 page"),
        ("planes.npz --format angles --out o.npz", "needs .*i135"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        run(arguments)
    assert not Path("o.npz").exists()
