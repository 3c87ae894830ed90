import numpy as np
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.tables.poses import read_poses

START_S, RADIUS_M, RATE_RADPS = 1_700_000_000, 50, 0.2


def on_circle(time_s):
    angle = RATE_RADPS * time_s
    place = (RADIUS_M * np.sin(angle), RADIUS_M * (1 - np.cos(angle)), 0)
    return (*place, 0, 0, np.sin(angle / 2), np.cos(angle / 2))


def rows(times_s, separator=" "):
    return "".join(
        separator.join([f"{START_S + t:.3f}", *(f"{v:.9f}" for v in on_circle(t))]) + "\n"
        for t in times_s
    )


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "poses.txt").write_text(text)
        poses = read_poses(tmp_path / "poses.txt")
        return lambda time_s: poses.at(START_S * 10**9 + round(time_s * 1e9))

    return read


@pytest.mark.parametrize("time_s", [0, 1.234, 3.0, 3.9])
@pytest.mark.parametrize(
    ("header", "separator"),
    [("", " "), ("# timestamp tx ty tz qx qy qz qw\n", "\t"), ("Time;X;Y;Z;QX;QY;QZ;QW\n", ";")],
)
def test_a_circle_is_followed_between_its_poses(read, time_s, header, separator):
    times_s = np.random.default_rng(0).permutation(40) / 10
    odometry = read(header + rows(times_s, separator))(time_s)
    assert odometry.pose[:3, 3] == pytest.approx(on_circle(time_s)[:3], abs=0.01)
    assert odometry.pose[1, 0] == pytest.approx(np.sin(RATE_RADPS * time_s), abs=1e-6)
    assert odometry.velocity_mps == pytest.approx((10, 0, 0), abs=0.11)
    assert odometry.turn_rate_radps == pytest.approx((0, 0, RATE_RADPS), abs=1e-6)


def test_times_outside_the_file_or_in_a_gap_are_not_covered(read):
    at = read(rows([0, 0.1, 0.2, 5, 5.1]))
    covered = [time_s for time_s in (-1, -0.01, 0.2, 2, 4.99, 5.1, 6) if at(time_s)]
    assert covered == [-0.01, 0.2, 4.99, 5.1]


def test_bad_rows_are_skipped_and_counted(read, caplog):
    at = read(rows([0, 0.1, 0.1]) + f"{START_S}.15 1 2 3 0 0 0 0\n{START_S}.2 1 2\n" + rows([0.3]))
    assert at(0.15).pose[0, 3] == pytest.approx(1.5, abs=0.01)
    assert "2 of 6 rows are bad; the first is line 4" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 0 0 0 0 1 0 0 0 0 1 0\n" * 3, "timestamp tx ty tz qx qy qz qw"),
        (rows([0]), "at least two"),
        ("1700000000000000000 0 0 0 0 0 0 1\n" * 2, "too large to be in seconds"),
    ],
)
def test_other_files_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
