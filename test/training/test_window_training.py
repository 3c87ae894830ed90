import json
import zipfile

import cv2
import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from sklearn.svm import SVC

from polar_vehicle_detection.cli.main import pvd
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.boxes import iou
from polar_vehicle_detection.recognition.windows import VEHICLE_OR_NOT, Planes
from polar_vehicle_detection.recognition.windows.models import load_window_model
from polar_vehicle_detection.recognition.windows.sliding import SlidingSettings, search
from polar_vehicle_detection.resources import MODELS
from polar_vehicle_detection.stamped import VEHICLE_TYPES
from polar_vehicle_detection.training.svm import fit as svm
from polar_vehicle_detection.training.svm import model as window_svm
from polar_vehicle_detection.training.windows.sets import folds_by_recording, read_windows

BOX = [30, 24, 66, 60]
OWN_DESCRIPTOR = """
import numpy as np
from polar_vehicle_detection.recognition.descriptors.base import Descriptor

class Spread(Descriptor):
    mixed_units = True
    power: int = 1

    def describe(self, planes, boxes):
        parts = [planes.i[y1:y2, x1:x2] for x1, y1, x2, y2 in boxes.astype(int)]
        return np.array([[part.std() ** self.power] for part in parts])
"""


def picture(seed, mosaic=False):
    """Texture with a ring in `BOX` or, in a mosaic, two faces that only polarisation shows."""
    random = np.random.default_rng(seed)
    pixels = 4000 + cv2.GaussianBlur(random.normal(0, 100, (90, 160)), (0, 0), 2)
    if mosaic:
        for left, sign in ((30, 1), (48, -1)):
            pixels[24:60, left : left + 18] += sign * np.tile([[0, 60], [-60, 0]], (18, 9))
    else:
        pixels += cv2.circle(np.zeros_like(pixels), (48, 42), 14, 300, 4)
    return (pixels + random.normal(0, 2, pixels.shape)).astype(np.uint16)


def write_coco(folder, mosaic=False):
    names = [f"drive{k // 4}_{k % 4}.png" for k in range(20)]
    for seed, name in enumerate(names):
        cv2.imwrite(str(folder / name), picture(seed, mosaic))
    coco = {
        "images": [{"id": k, "file_name": name} for k, name in enumerate(names)],
        "categories": [{"id": 1, "name": "Van"}],
        "annotations": [
            {"image_id": k, "category_id": 1, "bbox": [30, 24, 36, 36]} for k in range(20)
        ],
    }
    (folder / "labels.json").write_text(json.dumps(coco))
    return folder / "labels.json"


def run(*arguments):
    return CliRunner().invoke(pvd, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return write_coco(tmp_path_factory.mktemp("grey"))


@pytest.fixture(scope="module")
def model(labels):
    out = labels.with_name("model.npz")
    run("train", "hog", labels, "--out", out, "--kernel", "rbf", "--mining-rounds", 1, "--compact")
    return out


def test_a_trained_model_finds_the_vehicle_in_a_new_picture(model):
    boxes, _ = search(
        load_window_model(model), Planes(picture(99)), SlidingSettings(step_share=0.1)
    )
    assert iou(boxes[:1], np.array([BOX]))[0, 0] > 0.6
    assert "20 vehicle" in model.with_suffix(".md").read_text()


@pytest.mark.parametrize("options", [[], ["--sliding"]])
def test_scores_are_read_by_evaluate(model, labels, tmp_path, options):
    run("windows", "score", model, labels, "--out", tmp_path / "scores.csv", *options)
    report = yaml.safe_load(run("evaluate", "windows", tmp_path / "scores.csv"))
    assert report["area"] > 0.8
    assert report["background"] > (3000 if options else 70)


def test_mosaics_train_a_polarimetric_method(tmp_path):
    labels, out = write_coco(tmp_path, mosaic=True), tmp_path / "model.npz"
    with pytest.raises(InputError, match="needs a polarimeter's pictures, and their layout"):
        run("train", "clusters", labels, "--out", out)
    output = run("train", "clusters", labels, "--out", out, "--layout", "90,45,135,0")
    assert "TPR 1.000" in output
    assert load_window_model(out).needs_polarisation


@pytest.mark.parametrize("method", [["paper-hog"], ["visual-words", "--set", "words=10"]])
def test_folders_of_crops_train_types(tmp_path, method):
    for seed in range(10):
        for name, crop in (("Sedan", np.s_[24:60, 30:66]), ("lorry", np.s_[:36, 100:136])):
            (tmp_path / name).mkdir(exist_ok=True)
            cv2.imwrite(str(tmp_path / name / f"{seed}.png"), picture(seed)[crop])
    out = tmp_path / "type.npz"
    run("train", *method, tmp_path, "--out", out, "--task", "type")
    found = load_window_model(out).probabilities(
        Planes(picture(99)), np.array([BOX, [99, 9, 135, 45]])
    )
    assert np.take(VEHICLE_TYPES, found.argmax(axis=1)).tolist() == ["car", "hgv"]
    assert found[:, 1:3].max() < 1e-9
    run("windows", "score", out, tmp_path, "--out", tmp_path / "types.csv")
    assert yaml.safe_load(run("evaluate", "types", tmp_path / "types.csv"))["accuracy"] == 1


def test_vatic_boxes_meet_their_frames(tmp_path):
    for frame in range(12):
        cv2.imwrite(str(tmp_path / f"{frame}.png"), np.full((90, 160), frame, np.uint8))
    rows = [f'0 {20 + k} 24 66 60 {k} {int(k == 0)} 0 0 "Car"\n' for k in range(12)]
    (tmp_path / "dump.txt").write_text("".join(rows))
    batches = list(read_windows([f"{tmp_path / 'dump.txt'}={tmp_path}"]))
    assert [(b.scene.planes.i[0, 0], b.boxes[0, 0]) for b in batches] == [
        (1, 21),
        (6, 26),
        (11, 31),
    ]
    with pytest.raises(InputError, match="=FRAMES"):
        list(read_windows([tmp_path / "dump.txt"]))


def test_background_is_clear_of_vehicles_and_cut_outs_hold_their_box(labels):
    for batch in read_windows([labels]):
        assert batch.labels.tolist() == ["lgv", *["background"] * 4]
        assert iou(batch.boxes[1:], batch.boxes[:1]).max() <= 0.2
        for (planes, box), whole in zip(batch.cut_out(), batch.boxes.astype(int), strict=True):
            x, y = box[:2].astype(int)
            assert planes.i[y, x] == batch.scene.planes.i[whole[1], whole[0]]


def test_a_recording_stays_in_one_fold(labels):
    batches = list(read_windows([labels]))
    recordings = np.repeat([batch.scene.recording for batch in batches], 5)
    folds = folds_by_recording(recordings, np.concatenate([batch.labels for batch in batches]))
    assert len(set(folds)) == len(set(zip(recordings, folds, strict=True))) == 5


def test_a_lone_recording_is_cut_into_long_blocks():
    folds = folds_by_recording(["drive"] * 600, ["car", "background"] * 300)
    assert len(set(folds)) == 5
    assert np.count_nonzero(np.diff(folds)) < 15


def test_the_svm_is_scikit_learns():
    random = np.random.default_rng(0)
    features, new = random.normal(size=(2, 200, 3)).astype(np.float32)
    classes = (np.linalg.norm(features, axis=1) + random.normal(0, 0.2, 200) > 1.5).astype(int)
    ours, _ = svm.fit_svm(svm.Examples(features, classes, np.arange(200) % 5, False), 2, 0.3, 4)
    log_odds = np.diff(np.log(ours.probabilities(new)))[:, 0]
    theirs = SVC(C=4, gamma=0.3).fit(features, classes).decision_function(new)
    assert np.corrcoef(log_odds, theirs)[0, 1] > 0.9999


def test_an_interrupted_training_resumes_without_reading_again(labels, tmp_path, monkeypatch):
    whole, resumed = tmp_path / "whole.npz", tmp_path / "resumed.npz"
    run("train", "hog", labels, "--out", whole)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(window_svm, "fit_svm", interrupt)
        run("train", "hog", labels, "--out", resumed)
    assert not resumed.exists()
    monkeypatch.setattr(window_svm, "describe", None)
    monkeypatch.setattr(svm, "_validation_score", None)
    run("train", "hog", labels, "--out", resumed)
    assert np.array_equal(*(load_window_model(path).svm.weights for path in (whole, resumed)))
    assert not resumed.with_suffix(".checkpoint").exists()


def test_a_users_descriptor_is_imported_only_when_allowed(labels, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(OWN_DESCRIPTOR)
    monkeypatch.syspath_prepend(tmp_path)
    out = tmp_path / "model.npz"
    assert "F 1.000" in run("train", "mine:Spread", labels, "--out", out, "--set", "power=2")
    with pytest.raises(InputError, match="set PVD_DESCRIPTORS=mine:Spread"):
        load_window_model(out)
    monkeypatch.setenv("PVD_DESCRIPTORS", "mine:Spread")
    assert load_window_model(out).descriptor.power == 2


def test_plots_are_drawn(labels, tmp_path):
    run("windows", "plot", "hog", labels, "--out", tmp_path, "--set", "cells=1", "--set", "bins=2")
    assert all(cv2.imread(str(tmp_path / name)).std() > 5 for name in ("pca.png", "pairs.png"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hog", "--set", "cell=3"], "the nearest is `cells`"),
        (["hog", "--set", "cells"], "KEY=VALUE"),
        (["hog", "--task", "type"], "the labels give only lgv"),
        (["hog", "--layout", "0,45"], "layout"),
        (["hog", "nowhere.json"], "there is no file or folder nowhere.json"),
        (["nowhere:Mine"], "cannot import nowhere:Mine"),
        (["json:loads"], "derives from Descriptor"),
    ],
)
def test_mistakes_are_named(labels, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        run("train", *arguments, labels, "--out", tmp_path / "model.npz")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format":1', '"format":2', "upgrade the package"),
        ('"cells":4', '"cells":3', "does not fit its descriptor"),
        ('"cells"', '"rooms"', "does not fit its descriptor"),
        ("pvd window svm", "calibration", "not a window model"),
    ],
)
def test_a_mismatched_file_is_named(model, tmp_path, old, new, message):
    arrays = dict(np.load(model))
    np.savez(tmp_path / "m.npz", **arrays | {"header": str(arrays["header"]).replace(old, new)})
    with pytest.raises(InputError, match=message):
        load_window_model(tmp_path / "m.npz")


def test_a_damaged_file_is_refused_or_unharmed(model, tmp_path):
    content, path = model.read_bytes(), tmp_path / "m.npz"
    weights = load_window_model(model).svm.weights
    for place in [*range(0, len(content), len(content) // 40), *range(-300, 0, 7)]:
        path.write_bytes(content[:place])
        with pytest.raises(InputError, match=r"m\.npz"):
            load_window_model(path)
        path.write_bytes(content[:place] + bytes([content[place] ^ 255]) + content[place:][1:])
        try:
            assert np.array_equal(load_window_model(path).svm.weights, weights)
        except InputError as error:
            assert "m.npz" in str(error)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("notes.txt", "no model")
    with pytest.raises(InputError, match="not a window model"):
        load_window_model(path)


@pytest.mark.parametrize(
    ("name", "classes"), [("vehicle", VEHICLE_OR_NOT), ("type", VEHICLE_TYPES)]
)
def test_the_shipped_models_load(name, classes):
    model = load_window_model(MODELS / f"paper_{name}.npz")
    assert (model.classes, len(model.svm.mean), model.simulation_only) == (classes, 3780, False)
    assert model.probabilities(Planes(picture(0)), np.array([BOX])).sum() == pytest.approx(1)
