import csv

import numpy as np
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.tables.results import (
    DetectionsWriter,
    TracksWriter,
    read_detections,
)
from polar_vehicle_detection.stamped import Detections, Track, Tracks

EPOCH_NS = 1_700_000_000_123_456_789
BOX = np.array([1.5, 2, 30, 40])
VAN = np.array([0.1, 0.1, 0.7, 0.1])
HEADER = "frame,time_s,x1,y1,x2,y2,score\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "in.csv").write_text(text)
        return read_detections(tmp_path / "in.csv", **options)

    return read


def outline(file):
    return [(frame, found.stamp_ns / 1e9, len(found.boxes)) for frame, found in file]


def test_detections_read_back(tmp_path):
    found = Detections(
        EPOCH_NS, (64, 48), BOX[None], np.array([0.9]), VAN[None], (("polar", "motion"),)
    )
    with DetectionsWriter(tmp_path / "out.csv") as writer:
        writer.write(7, found, "a.png")
        assert (
            (tmp_path / "out.csv")
            .read_text()
            .startswith("frame,time_s,image,x1,y1,x2,y2,score,type,cues,p_car,p_suv,p_lgv,p_hgv,")
        )
    row = "\n7,1700000000.123456789,a.png,1.5,2.0,30.0,40.0,0.9,lgv,polar+motion,"
    assert row in (tmp_path / "out.csv").read_text()
    [(frame, back)] = read_detections(tmp_path / "out.csv")
    assert (frame, back.stamp_ns, back.supporting_cues) == (7, EPOCH_NS, found.supporting_cues)
    assert back.boxes.tolist() == [BOX.tolist()]
    assert back.type_probabilities[0] == pytest.approx(VAN)


def test_classes_and_details_read_back(tmp_path):
    details = {"edge_sigmas_px": np.eye(2, 4) + 1, "edges_hidden": np.eye(2, 4)}
    details["looming_per_s"] = np.array([[0.25, 0.01], [np.nan, np.nan]])
    given = np.array([BOX, BOX + 9]), np.array([0.9, 0.8]), np.array([VAN, VAN]), ((), ())
    with DetectionsWriter(tmp_path / "out.csv") as writer:
        writer.write(0, Detections(0, None, *given, classes=("vehicle", "rider"), **details))
    [(_, back)] = read_detections(tmp_path / "out.csv", classes=("vehicle", "rider"))
    assert back.types == ["lgv", "rider"]
    np.testing.assert_equal(back.details.arrays, details)
    assert read_detections(tmp_path / "out.csv")[0][1].types == ["lgv"]


def test_tracks_have_empty_cells_without_intrinsics(tmp_path):
    placed = Track(
        1,
        BOX,
        0.9,
        VAN,
        0,
        np.array([20, -1, 0]),
        np.array([5, 0, 0]),
        np.eye(6),
        range_sigma_m=1.5,
        geographic=(55.912345678, -3.3, 0),
    )
    with TracksWriter(tmp_path / "out.csv") as writer:
        writer.write(0, Tracks(0, (placed, Track(2, BOX, 0.5, VAN, 0)), True))
    first, second = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert ",".join(first).startswith(
        "frame,time_s,id,x1,y1,x2,y2,type,x_m,y_m,z_m,vx_mps,vy_mps,range_sigma_m"
    )
    columns = (
        "y_m",
        "vx_mps",
        "range_sigma_m",
        "velocity_over_ground",
        "latitude_deg",
        "cov_yy_m2",
    )
    assert [float(first[name]) for name in columns] == [-1, 5, 1.5, 1, 55.91234568, 1]
    assert [second[name] for name in columns] == [""] * 6


def test_a_headerless_unsorted_file_with_empty_frames(read):
    file = read("3,1,2,3,4,0.5\n0,1,2,3,4,0.5\n3,5,6,7,8,0.9\n", rate_hz=10)
    assert outline(file) == [(0, 0, 1), (1, 0.1, 0), (2, 0.2, 0), (3, 0.3, 2)]
    assert file[3][1].scores.tolist() == [0.9, 0.5]
    assert file[1][1].type_probabilities.shape == (0, 4)


def test_times_beat_the_rate_and_are_interpolated_over_empty_frames(read):
    file = read(HEADER + "0,10,1,2,3,4,1\n2,11,1,2,3,4,1\n3,50,1,2,3,4,1\n", rate_hz=10)
    assert outline(file) == [(0, 10, 1), (1, 10.5, 0), (2, 11, 1), (3, 50, 1)]


@pytest.mark.parametrize(
    "row",
    [
        "1,0.1,nan,2,3,4,1",
        "1,0.1,1,2,3",
        "1,0.1,1,2,3,4,1,9",
        "1,0.1,5,2,3,4,1",
        "1,0.1,1,2,3,4,7",
        "1,0.1,1,2,3e30,4,1",
        "1,soon,1,2,3,4,1",
        "1.5,0.1,1,2,3,4,1",
        "-1,0.1,1,2,3,4,1",
        '1,0.1,"1,2,3,4,1',
        "0,0.7,1,2,3,4,1",
        "1,99,1,2,3,4,1",
    ],
)
def test_a_bad_row_is_skipped_and_counted(read, caplog, row):
    file = read(HEADER + f"0,0,1,2,3,4,1\n{row}\n2,0.2,1,2,3,4,1\n3,0.3,1,2,3,4,1\n")
    assert outline(file) == [(0, 0, 1), (1, 0.1, 0), (2, 0.2, 1), (3, 0.3, 1)]
    assert "1 of 4 rows are bad; the first is line 3" in caplog.text


def test_time_that_restarts_is_named(read, caplog):
    rows = "".join(f"{frame},{frame % 3},1,2,3,4,1\n" for frame in range(6))
    assert [time for _, time, _ in outline(read(HEADER + rows))] == [0, 1, 2, 0, 1, 2]
    assert "time runs backwards from frame 2 to 3" in caplog.text


def test_a_stray_frame_number_does_not_fill_the_memory(read):
    assert len(read("0,1,2,3,4,1\n999999999999,1,2,3,4,1\n", rate_hz=1000)) < 4000


def test_a_type_name_stands_in_for_probabilities(read):
    file = read("frame,x1,y1,x2,y2,score,type\n0,1,2,3,4,1,Van\n0,1,2,3,4,0.5,\n", rate_hz=1)
    van, unknown = file[0][1].type_probabilities
    assert (van.argmax(), unknown.tolist()) == (2, [0.25] * 4)


def test_a_file_of_only_a_header_has_no_frames(read):
    assert len(read(HEADER)) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,x,y,w,h,score\n0,1,2,3,4,1\n", "no column x1"),
        ("0,100,200,30,40,1\n" * 20 + "0,1,2,30,40,1\n", "not a width and height"),
        ("0,1,2,3,4,95\n", "score is not from 0 to 1"),
        ("0,1,2,3,4,1\n" * 1001, "1001 boxes; the limit is 1000"),
        (HEADER + "".join(f"{n},1.7E+09,1,2,3,4,1\n" for n in range(20)), "rounded"),
        ("0,0.1,0.2,0.3,1.02,1\n", "from 0 to 1; multiply"),
        ("0,600,500,700,560,1\n" * 3 + "0,1,2,30,40,1\n", "700x560.*640x512"),
        (HEADER + "".join(f"{n},{33 * n},1,2,3,4,1\n" for n in range(5)), "milliseconds"),
        (HEADER + "".join(f"{n},{1700000000000 + n},1,2,3,4,1\n" for n in range(5)), "in ms"),
        ("frame,x1,y1,x2,y2,score,cls\n0,1,2,3,4,1,2\n0,1,2,3,4,1,9\n", "cls holds numbers"),
    ],
    ids=["names", "sizes", "percent", "many", "rounded", "shares", "large", "ms", "epoch", "ids"],
)
def test_a_file_of_another_form_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, rate_hz=10, image_size=(640, 512))


@pytest.mark.parametrize("header", ["type,class", "name,class", "Label,cls"])
def test_other_classes_are_left_out_and_counted(read, caplog, header):
    rows = "0,1,2,3,4,1,traffic light,9\n0,5,6,7,8,1,Truck,7\n1,1,2,3,4,1,traffic light,9\n"
    frames = read(f"frame,x1,y1,x2,y2,score,{header}\n{rows}", rate_hz=10)
    assert [found.types for _, found in frames] == [["hgv"], []]
    assert "2 traffic light" in caplog.text
