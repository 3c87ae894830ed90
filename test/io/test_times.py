import numpy as np
import pytest

from polar_vehicle_detection.io.frames.times import times_of_names

START_S = 1_714_564_800  # 2024-05-01 12:00:00


def date(second):
    return f"20240501_12{second // 60:02d}{second % 60:02d}"


def steps_s(names, rate_hz=None):
    times = times_of_names(names, rate_hz)
    return np.diff(times.stamps_ns) / 1e9, times.are_guessed


@pytest.mark.parametrize("rate_hz", [1, 9, 30, 100, 400])
@pytest.mark.parametrize(
    "name",
    [
        lambda s, ns: f"{date(s)}_{ns // 10**6:03d}",
        lambda s, ns: f"{START_S + s}_{ns // 1000:06d}",
        lambda s, ns: f"ir-{START_S + s}.{ns:09d}",
        lambda s, ns: f"{START_S + s}.{ns}",  # seconds and nanoseconds, without their zeros
        lambda s, ns: f"{START_S + s}_{ns}",
        lambda s, ns: repr(round(s + ns / 1e9, 6)),
    ],
)
def test_true_stamps_are_read_at_any_rate_whatever_the_rig_says(name, rate_hz):
    true_ns = [round((0.3217 + n / rate_hz) * 1e9) for n in range(3 * rate_hz + 1)]
    names = [name(*divmod(ns, 10**9)) for ns in true_ns]
    times = times_of_names(names[::-1], rate_hz=5)
    assert times.order == list(range(len(names)))[::-1] and not times.are_guessed
    assert np.diff(times.stamps_ns) == pytest.approx(np.diff(true_ns), abs=1e6)


@pytest.mark.parametrize("step", [1, 3, 10])
@pytest.mark.parametrize("digits", [3, 4, 6])
def test_a_counter_after_a_start_time_is_no_time(step, digits):
    names = [f"{date(0)}_{n * step:0{digits}d}" for n in range(30)]
    assert steps_s(names, 25) == (pytest.approx([0.04] * 29), False)
    assert steps_s(names)[1]


@pytest.mark.parametrize("tail", ["_{n:03d}", "_{within:03d}", "_{within:02d}", "_f{n}"])
def test_whole_seconds_with_a_counter_give_the_rate(tail):
    names = [date(n // 20) + tail.format(n=n, within=n % 20) for n in range(13, 90)]
    assert steps_s(names) == (pytest.approx([0.05] * 76), False)


def test_a_pause_between_bursts_is_kept():
    names = [f"{date(second)}_{n:03d}" for second in (0, 60) for n in range(5)]
    steps, _ = steps_s(names, 10)
    assert np.delete(steps, 4) == pytest.approx(0.1) and 58 < steps[4] < 61


@pytest.mark.parametrize("step", [1, 5])
def test_frames_missing_from_a_numbering_leave_their_time(step):
    names = [f"cam2_{step * n:04d}_ir" for n in (3, 4, 5, 8, 9, 10)]
    assert steps_s(names, 10)[0] == pytest.approx([0.1, 0.1, 0.3, 0.1, 0.1])
    assert steps_s(["3", "4", "40", "77"], 10)[0] == pytest.approx([0.1] * 3)
