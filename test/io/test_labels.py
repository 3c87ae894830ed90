import json

import numpy as np
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.labels import read_coco, read_labels

KITTI_CAR = "3 7 Car {} {} -1.5 10 20 30 40 1.5 1.6 4 2 1.65 25 0\n"
COCO = {
    "images": [
        {"id": 5, "file_name": "a.png", "width": 64, "height": 48},
        {"id": "b", "file_name": "b.png"},
    ],
    "categories": [{"id": 0, "name": "Car"}],
    "annotations": [
        {"image_id": 5, "category_id": 0, "bbox": [10, 20, 20, 20]},
        {"image_id": 5, "category_id": 0, "bbox": [0, 0, 9, 9], "iscrowd": 1},
    ],
}


@pytest.fixture
def read(tmp_path):
    def read(text, name="labels.txt"):
        (tmp_path / name).write_text(text)
        return read_labels(tmp_path / name)

    return read


def test_coco_gives_every_image_with_its_path(tmp_path, read):
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "a.png").touch()
    labels = read(json.dumps(COCO), "labels.json")
    assert labels.table.region.tolist() == [False, True]
    first, second = read_coco(tmp_path / "labels.json")
    assert (first.path, first.size, first.names) == (tmp_path / "images/a.png", (64, 48), ("car",))
    assert first.boxes.tolist() == [[10, 20, 30, 40]]
    assert second.boxes.shape == (0, 4)


def test_vatic_drops_lost_boxes_and_allows_attributes(read):
    labels = read(
        '7 10 20 30 40 3 0 1 0 "Pickup truck" "Parked"\n'
        '7 10 20 30 40 4 1 0 0 "Pickup truck"\n'
        '8 10 20 30 40 4 0 0 1 "Car" "Parked" "Very far"\n'
    )
    table = labels.table
    assert (labels.format, table.frames.tolist(), table.ids.tolist()) == ("vatic", [3, 4], [7, 8])
    assert table.names.tolist() == ["pickup truck", "car"]
    assert table.boxes[0].tolist() == [10, 20, 30, 40]


def test_kitti_positions_are_forward_left_and_up_of_the_labelled_camera(tmp_path, read):
    (tmp_path / "calib.txt").write_text("P2: 700 0 600 42 0 700 170 0 0 0 1 0\n")
    region = "3 -1 DontCare -1 -1 -10 1 2 3 4 -1000 -1000 -1000 -10 -1 -1 -1\n"
    rows = [KITTI_CAR.format(*pair) for pair in ((0, 2), (1, 0), (0, 3))]
    table = read("".join(rows) + region).table
    assert table.position_m[0] == pytest.approx((25, -2.06, -1.65))
    assert table.ignored.tolist() == [False, True, True, True]
    assert table.region.tolist() == [False, False, False, True]


def test_our_csv_with_named_ids_and_ignored_rows(read):
    table = read(
        "Frame;ID;X1;Y1;X2;Y2;State;x_m\n0;red;1,5;2;3;4;moving;20\n1;red;1;2;3;4;Ignore;\n"
        "1;-1;1;2;3;4;ignore;\n"
    ).table
    assert table.ids[0] == table.ids[1] != table.ids[2]
    assert (table.boxes[0, 0], table.position_m[0, 0]) == (1.5, 20)
    assert np.isnan(table.position_m[1]).all()
    assert (table.ignored.tolist(), table.region.tolist()) == ([0, 1, 1], [0, 0, 1])


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("{", "a.json", "line 1: not JSON"),
        ("[" * 100_000, "a.json", "nested too deeply"),
        ("[]", "a.json", "not COCO labels"),
        (json.dumps(COCO | {"images": []}), "a.json", "image_id 5"),
        (json.dumps(COCO).replace("[10, 20, 20, 20]", "[10, 20]"), "a.json", "annotations.0.bbox"),
        ("1,1,10,20,30,40,1,-1,-1,-1\n", "a.txt", "not a VATIC dump"),
        ("frame,x1,y1,x2,y2\n0,1,2,3,4\n0,5,2,3,4\n", "a.csv", "line 3: x2"),
        ("frame,x1,y1,x2,y2\n0,1,2,3,\n", "a.csv", "line 2: y2"),
        (KITTI_CAR.format(0, 0) + "4 7 Car 0 0 -1.5 10 20 30 4", "a.txt", "line 2"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_labels_are_refused_with_the_cause(read, text, name, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


@pytest.mark.parametrize(
    ("name", "form", "count"),
    [
        ("vatic/annotations.txt", "vatic", 2448),
        ("thermal-m3fd/test.json", "images", 678),
        ("kitti/train/0005/labels.txt", "kitti", 2148),
        ("thermal-motorway/truth.csv", "csv", 3115),
    ],
)
def test_real_labels(data, name, form, count):
    labels = read_labels(data / name)
    assert (labels.format, len(labels.table)) == (form, count)
