import json

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from polar_vehicle_detection.cli.evaluate import command
from polar_vehicle_detection.display.report import write_report
from polar_vehicle_detection.display.summary import Summary
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation.mistakes import worst_mistakes
from polar_vehicle_detection.io.frames.images import read_image, write_image
from polar_vehicle_detection.io.labels import read_labels

HEADER = (
    "frame,time_s,image,id,x1,y1,x2,y2,score,type,"
    "x_m,y_m,vx_mps,vy_mps,range_sigma_m,velocity_over_ground"
)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evaluate(arguments):
    result = CliRunner().invoke(command, arguments.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return yaml.safe_load(result.stdout)


def box_at(frame):
    return np.array([100 + 5 * frame, 50, 140 + 5 * frame, 80])


def drive(path, frames=range(60), first=0, scale=1, error_m=0, kind="car", over_ground=1):
    """A vehicle that crosses the picture, and recedes at 10 m/s."""
    rows = [
        (
            n + first,
            n / 10,
            f"{n}.png",
            1,
            *box_at(n) * scale,
            0.9,
            kind,
            20 + n + error_m,
            0,
            10,
            0,
            1,
            over_ground,
        )
        for n in frames
    ]
    path.write_text("\n".join([HEADER, *(",".join(map(str, row)) for row in rows)]))


def coco(path, name="{}.jpg", width=640):
    labels = {
        "images": [
            {"id": n, "file_name": "test/" + name.format(n), "width": width, "height": 480}
            for n in range(60)
        ],
        "categories": [{"id": 1, "name": "vehicle"}, {"id": 2, "name": "person"}],
        "annotations": [
            {"image_id": n, "category_id": kind, "bbox": [int(box_at(n)[0]), 50 * kind, 40, 30]}
            for n in range(60)
            for kind in (1, 2)
        ],
    }
    path.write_text(json.dumps(labels))


def test_tracks_give_scores_and_plots_and_keep_earlier_ones(tmp_path):
    drive(tmp_path / "truth.csv", kind="Van")
    drive(tmp_path / "tracks.csv", range(45), error_m=1.5, kind="lgv")
    scores = evaluate("tracks tracks.csv truth.csv --out scores")
    assert (scores["recall"], scores["hota"], scores["types"]["accuracy"]) == (0.75, 0.75, 1)
    assert scores["position"]["range_error_m"] == 1.5
    assert scores["position"]["range_uncertainty"] == {
        "inside_68": 0,
        "inside_95": 1,
        "mean_nees_per_degree": 2.25,
    }
    assert json.loads((tmp_path / "scores/scores.json").read_text())["version"] == 1
    plots = {
        path.stem for path in (tmp_path / "scores").glob("*.png") if read_image(path).std() > 5
    }
    assert plots == {"hota", "range", "velocity", "consistency", "confusion"}
    with pytest.raises(InputError, match="--overwrite"):
        evaluate("tracks tracks.csv truth.csv --out scores")


def test_scores_go_into_the_report_once_and_names_stay_text(tmp_path):
    drive(tmp_path / "<b>.csv")
    drive(tmp_path / "tracks.csv", range(45), error_m=1.5)
    write_report(tmp_path / "report.html", Summary(), "a run", "overlay.mp4")
    for _ in range(2):
        evaluate("tracks tracks.csv <b>.csv --report report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("<td>0.75</td><td>1.50</td>") == page.count("&lt;b&gt;.csv") == 1


def test_relative_tracks_are_scored_against_relative_truth(tmp_path):
    drive(tmp_path / "tracks.csv", over_ground=0)
    drive(tmp_path / "truth.csv")
    parked = (tmp_path / "truth.csv").read_text().replace(",0,10,0,1,1", ",0,0,0,1,1")
    (tmp_path / "truth.csv").write_text(parked)
    assert evaluate("tracks tracks.csv truth.csv")["position"]["median_velocity_error_mps"] < 1e-9


def test_detections_meet_coco_truth_by_name_and_pairs_are_pooled(tmp_path):
    coco(tmp_path / "truth.json")
    drive(tmp_path / "half.csv", range(30, 60), first=-30)
    drive(tmp_path / "none.csv", [])
    assert evaluate("detections half.csv truth.json --out a")["ap"] == 0.5
    assert evaluate("detections none.csv truth.json --out b")["ap"] == 0
    assert evaluate("detections half.csv truth.json none.csv truth.json")["ap"] == 0.25
    assert evaluate("detections half.csv truth.json --vehicle Person")["ap"] == 0.25


@pytest.mark.parametrize(
    ("truth", "message", "mended_by"),
    [
        ({"scale": 2}, "another image size", ""),
        ({"scale": 0.625}, "another image size", ""),
        ({"first": 5}, "moved by -5 frames", "--first-frame 5"),
        ({"first": 1000}, "cover frames 1000 to 1059", "--first-frame 1000"),
        ({"frames": range(25)}, "cover frames 0 to 24", "--span 0 24"),
        ({"kind": "tractor"}, "no vehicles", "--vehicle tractor"),
    ],
)
def test_labels_that_do_not_fit_get_a_message(tmp_path, truth, message, mended_by):
    drive(tmp_path / "truth.csv", **truth)
    drive(tmp_path / "found.csv")
    with pytest.raises(InputError, match=message):
        evaluate("detections found.csv truth.csv")
    if mended_by:
        assert evaluate(f"detections found.csv truth.csv {mended_by}")["ap"] == 1


def test_results_that_are_no_better_than_chance_get_their_score(tmp_path, caplog):
    random = np.random.default_rng(0)
    for name in ("found.csv", "truth.csv"):
        corners = enumerate(random.integers(0, 200, (300, 2)))
        rows = "".join(f"{n // 3},{x},{y},{x + 50},{y + 40},1\n" for n, (x, y) in corners)
        (tmp_path / name).write_text(rows)
    assert evaluate("detections found.csv truth.csv")["ap"] < 0.01
    assert "another recording" in caplog.text


def test_a_method_that_stops_early_lags_or_only_raises_false_alarms_gets_its_score(tmp_path):
    drive(tmp_path / "truth.csv")
    drive(tmp_path / "early.csv", range(15))
    assert evaluate("detections early.csv truth.csv")["ap"] == 0.25
    drive(tmp_path / "late.csv", range(57), first=3)
    assert evaluate("detections late.csv truth.csv")["ap"] == 0
    (tmp_path / "false.csv").write_text("".join(f"{n},0,200,90,260,1\n" for n in range(300)))
    assert evaluate("detections false.csv truth.csv")["ap"] == 0


def test_the_worst_mistakes_are_drawn_on_the_recording(tmp_path):
    (tmp_path / "frames").mkdir()
    for number in range(3):
        write_image(tmp_path / f"frames/{number}.png", np.eye(200, dtype=np.uint16))
    (tmp_path / "truth.csv").write_text(
        "0,0,0,30,30,1\n1,0,0,90,90,1\n2,0,0,50,50,1\n2,0,0,9,9,1\n"
    )
    (tmp_path / "found.csv").write_text("2,0,0,50,50,0.5\n0,99,0,150,50,0.6\n1,99,0,150,50,0.9\n")
    evaluate("detections found.csv truth.csv --pictures frames --out scores")
    for name in ("misses", "false_boxes"):
        assert read_image(tmp_path / f"scores/{name}.png").std() > 50
    truth, found = (read_labels(tmp_path / name).table for name in ("truth.csv", "found.csv"))
    missed, false = worst_mistakes(truth, found, 0.5, 20)
    assert [one.frame for one in missed] == [one.frame for one in false] == [1, 0]


def test_a_roboflow_set_is_scored_on_the_subset_that_was_searched(tmp_path):
    (tmp_path / "data.yaml").write_text(
        "train: ../train/images\nval: ../valid/images\nnames: [car]"
    )
    for subset, name in (("train", "a"), ("valid", "b"), ("valid", "c")):
        for folder in ("images", "labels"):
            (tmp_path / subset / folder).mkdir(parents=True, exist_ok=True)
        write_image(tmp_path / subset / f"images/{name}_png.rf.0f.png", np.eye(100, dtype=np.uint8))
        (tmp_path / subset / f"labels/{name}_png.rf.0f.txt").write_text("0 0.5 0.5 0.4 0.4")
    (tmp_path / "found.csv").write_text("frame,image,x1,y1,x2,y2,score\n0,b.png,30,30,70,70,1")
    assert evaluate("detections found.csv data.yaml --out scores")["ap"] == 0.5
    assert (tmp_path / "scores/misses.png").exists()


def test_the_recordings_length_tells_missed_vehicles_from_labels_that_overrun(tmp_path):
    drive(tmp_path / "truth.csv")
    drive(tmp_path / "tracks.csv", range(15))
    (tmp_path / "frames.csv").write_text("frame\n0\n59\n")
    assert evaluate("tracks tracks.csv truth.csv")["recall"] == 0.25
    (tmp_path / "frames.csv").write_text("frame\n0\n58\n")
    with pytest.raises(InputError, match="recording's last is 58"):
        evaluate("tracks tracks.csv truth.csv")


@pytest.mark.parametrize(
    ("truth", "message"), [({"name": "ir{}.png"}, "have no labels"), ({"width": 200}, "200x480")]
)
def test_coco_labels_of_other_images_get_a_message(tmp_path, truth, message):
    coco(tmp_path / "truth.json", **truth)
    drive(tmp_path / "found.csv")
    with pytest.raises(InputError, match=message):
        evaluate("detections found.csv truth.json")


def test_pixels_against_vatic_boxes_and_cdnet_masks(tmp_path):
    marked, true = np.zeros((2, 20, 40), np.uint8)
    marked[:, :20], true[:, :10], true[:, 10:15], true[:, 15:20] = 255, 255, 170, 50
    for folder, name, mask in (
        ("cue", "000000", marked),
        ("cue", "000001", marked),
        ("truth", "gt0601", true),
    ):
        (tmp_path / folder).mkdir(exist_ok=True)
        write_image(tmp_path / folder / f"{name}.png", mask)
    with pytest.raises(InputError, match="--first-frame"):
        evaluate("pixels cue truth")
    scores = evaluate("pixels cue truth --first-frame 600 --out scores")
    assert (scores["frames"], scores["true_positive_rate"], scores["false_positive_rate"]) == (
        1,
        1,
        0.2,
    )
    (tmp_path / "vatic.txt").write_text("".join(f'0 10 0 30 20 {n} 0 0 0 "car"\n' for n in (0, 1)))
    assert evaluate("pixels cue vatic.txt")["metric"] == 0.7071
    (tmp_path / "vatic.txt").write_text("".join(f'0 50 0 90 20 {n} 0 0 0 "car"\n' for n in (0, 1)))
    with pytest.raises(InputError, match="outside the 40x20 frame"):
        evaluate("pixels cue vatic.txt")


def test_windows(tmp_path):
    (tmp_path / "a.csv").write_text("truth,score\n0,0.1\nbackground,0.4\ncar,0.35\n1,0.8\n")
    scores = evaluate("windows a.csv --out scores")
    assert (scores["area"], scores["metric"], scores["true_rate_at_false_rate"]["0.01"]) == (
        0.75,
        0.5,
        0.5,
    )


def test_types(tmp_path):
    (tmp_path / "a.csv").write_text(
        "truth,type\nCar,car\ncar,unknown\ncar,suv\ntruck,hgv\nvehicle,car\n"
    )
    scores = evaluate("types a.csv")
    assert (scores["accuracy"], scores["balanced_accuracy"], scores["unknown"]) == (
        0.5,
        0.6667,
        0.25,
    )
    assert scores["counts"]["car"] == {"car": 1, "suv": 1, "hgv": 0, "unknown": 1}
