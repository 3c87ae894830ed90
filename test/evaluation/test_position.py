from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from polar_vehicle_detection.evaluation.position import position_errors, with_velocities
from polar_vehicle_detection.io.tables.boxes import BoxTable
from polar_vehicle_detection.io.tables.poses import Poses


def table(position_m, **columns):
    count = len(position_m)
    return BoxTable.of(
        range(count), [[0, 0, 9, 9]] * count, ids=1, position_m=position_m, **columns
    )


def test_errors_by_distance_type_and_motion():
    truth = table(
        [(15, 0, 0), (30, 40, 0), (90, 0, 0)],
        names=["Car", "van", "car"],
        velocity_mps=[(0, 0), (9, 0), (0, 0)],
    )
    tracks = table([(14, 0, 0), (36, 48, 0), (0, 0, 0)], velocity_mps=[(0.3, 0.4), (7, 0), (0, 0)])
    summary = position_errors([(truth, tracks)], max_range_m=60).summary()
    assert [
        summary[k]
        for k in ("boxes", "range_error_m", "range_bias_m", "forward_error_m", "within_5_m")
    ] == [2, 5.5, 4.5, 3.5, 0.5]
    assert (
        summary["by_distance"]["40_to_60_m"]
        == summary["by_type"]["lgv"]
        == summary["by_motion"]["moving"]
    )
    assert summary["by_motion"]["parked"]["median_velocity_error_mps"] == pytest.approx(0.5)


def test_a_track_without_a_range_is_counted():
    truth, tracks = table([(10, 0, 0)] * 2), table([(10, 0, 0), (np.nan,) * 3])
    assert position_errors([(truth, tracks)]).summary()["share_with_range"] == 0.5
    assert position_errors([(truth, tracks[np.array([1])])]) is None


def test_relative_velocity_is_not_scored_against_velocity_over_the_ground():
    truth = table([(10, 0, 0)], velocity_mps=(0, 0))
    tracks = table([(10, 0, 0)], velocity_mps=(-10, 0), over_ground=0)
    assert "median_velocity_error_mps" not in position_errors([(truth, tracks)]).summary()


@pytest.mark.parametrize(
    ("claimed", "range_share", "position_share"), [(1, 0.95, 0.95), (0.5, 0.673, 0.527)]
)
def test_a_true_covariance_holds_the_truth_as_often_as_it_claims(
    claimed, range_share, position_share
):
    covariance = np.array([[4, 0.7], [0.7, 0.25]])
    noise = np.random.default_rng(0).multivariate_normal((0, 0), covariance, 1500)
    truth = table([(50, 0, 0)] * 1500)
    tracks = table(
        truth.position_m + np.c_[noise, np.zeros(1500)],
        range_sigma_m=2 * claimed,
        covariance_m2=covariance * claimed**2,
    )
    summary = position_errors([(truth, tracks)]).summary()
    for name, share in (("range", range_share), ("position", position_share)):
        assert summary[f"{name}_uncertainty"]["inside_95"] == pytest.approx(share, abs=0.025)
        assert summary[f"{name}_uncertainty"]["mean_nees_per_degree"] == pytest.approx(
            claimed**-2, rel=0.1
        )


def test_true_velocity_from_positions_seen_from_a_turning_platform():
    time_s = np.arange(20) / 10
    turns = Rotation.from_rotvec(np.outer(0.3 * time_s, (0, 0, 1)))
    platform_m, vehicle_m = (
        np.outer(time_s, (10, 0, 0)),
        np.outer(time_s, (0, 5, 0)) + np.array([40, 0, 0]),
    )
    truth = table(turns.inv().apply(vehicle_m - platform_m))
    poses = Poses([round(t * 1e9) for t in time_s], platform_m, turns)
    assert with_velocities(truth, time_s, poses).velocity_mps == pytest.approx(
        turns.inv().apply([0, 5, 0])[:, :2]
    )
    straight = replace(truth, position_m=vehicle_m - platform_m)
    assert with_velocities(straight, time_s).velocity_mps == pytest.approx(
        np.tile((-10, 5), (20, 1))
    )
