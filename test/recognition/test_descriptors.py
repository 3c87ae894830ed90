from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.windows import plain
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.recognition.descriptors import DESCRIPTORS, visual_words
from polar_vehicle_detection.recognition.descriptors.base import (
    Descriptor,
    describe,
    descriptor_class,
)
from polar_vehicle_detection.recognition.descriptors.resampling import resample
from polar_vehicle_detection.recognition.windows import Planes
from polar_vehicle_detection.recognition.windows.sliding import SlidingSettings, sliding_boxes

BOXES = np.array([[20.0, 20, 80, 80], [17.3, 22.1, 84, 77.7], [-6, 15, 86, 81]])


@pytest.fixture(scope="module")
def planes():
    """Texture, and a box with two faces, polarised at 45 and 135 degrees."""
    random = np.random.default_rng(1)
    i, q, u = (cv2.GaussianBlur(p, (0, 0), 1) for p in random.normal(0, 4, (3, 100, 120)))
    u[24:76, 22:50] += 30
    u[24:76, 50:78] -= 20
    i[24:76, 22:78] += 3
    i, q, u = np.float32([2000 + 10 * i, q, u])
    return Planes(i, q, u, np.ones(i.shape, bool), np.full((4, 4), 1.5, np.float32))


def made(method, planes, /, **settings):
    descriptor = descriptor_class(method)(**settings | ({"words": 8} if "words" in method else {}))
    descriptor.learned.update(descriptor.learn([(planes, box) for box in BOXES]))
    return descriptor


@pytest.mark.parametrize("units", ["noise", "thesis"])
@pytest.mark.parametrize(
    ("method", "settings", "length"),
    [
        *[("hog", {"plane": plane, "cells": 3}, 324) for plane in ("i", "q", "u", "p", "phi")],
        ("hog", {"cells": 1}, 36),
        ("angle-histogram", {}, 324),
        ("polar-histogram", {}, 400),
        ("polar-histogram", {"over": "q-u", "cells": 3, "bins": 8}, 2304),
        ("centres-of-mass", {}, 120),
        ("angle-differences", {}, 16),
        ("clusters", {"counts": [1]}, 10),
        ("clusters", {"counts": [2]}, 17),
        ("clusters", {"counts": [3], "method": "linkage"}, 27),
        ("clusters", {"method": "linkage"}, 52),
    ],
)
def test_equals_the_thesis_written_plainly(planes, method, settings, length, units):
    descriptor = made(method, planes, units=units, **settings)
    for box, ours in zip(BOXES, describe(descriptor, planes, BOXES), strict=True):
        expected = plain.PLAIN[method](plain.window_of(planes, box, descriptor), descriptor)
        assert len(ours) == length
        assert np.linalg.norm(ours - expected) < 0.02 * np.linalg.norm(expected)


def test_linkage_agrees_with_scipy_where_neighbours_are_nearly_tied():
    random = np.random.default_rng(2)
    q, u = (cv2.GaussianBlur(p, (0, 0), 8) for p in random.normal(0, 200, (2, 160, 160)))
    smooth = Planes(*np.float32([q * 0 + 2000, q - 20, u]), q < np.inf, np.ones((1, 1), "f4"))
    corners = random.uniform(10, 90, (30, 2))
    boxes = np.hstack([corners, corners + random.uniform(30, 60, (30, 1))])
    descriptor = descriptor_class("clusters")(method="linkage", counts=[2, 3])
    for box, ours in zip(boxes, describe(descriptor, smooth, boxes), strict=True):
        expected = plain.clusters(plain.window_of(smooth, box, descriptor), descriptor)
        np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=1e-3)


def test_two_clusters_find_the_two_faces(planes):
    feature = describe(made("clusters", planes, counts=[2]), planes, BOXES[:1])[0]
    # The faces are 14 of the window's 30 pixels apart, and 90 degrees is 15.
    assert feature[:3] * feature[3] == pytest.approx([14, 0, 15], abs=2)
    assert feature[-1] > 5


@pytest.mark.parametrize("method", DESCRIPTORS)
def test_gain_and_offset_change_nothing(planes, method):
    descriptor = made(method, planes)
    other = Planes(4 * planes.i - 8100, 4 * planes.q, 4 * planes.u, planes.valid, 4 * planes.noise)
    first, second = (describe(descriptor, p, BOXES) for p in (planes, other))
    assert np.linalg.norm(first - second) < 0.02 * np.linalg.norm(first)


@pytest.mark.parametrize("method", list(DESCRIPTORS)[:7])
def test_sliding_windows_are_described_as_they_would_be_alone(planes, method):
    boxes = sliding_boxes(planes.size, SlidingSettings(scales_per_octave=2, aspects=(1, 1.5)))
    boxes = np.random.default_rng(0).permutation(boxes)
    descriptor = made(method, planes)
    alone = [describe(descriptor, planes, box[None])[0] for box in boxes[:20]]
    np.testing.assert_allclose(describe(descriptor, planes, boxes)[:20], alone, atol=1e-3)


@pytest.mark.parametrize(
    ("method", "settings"),
    [*((name, {}) for name in DESCRIPTORS), ("clusters", {"method": "linkage"})],
)
def test_blank_pictures_and_odd_boxes_give_finite_values(planes, method, settings):
    descriptor = made(method, planes, **settings)
    boxes = np.array([[5, 5, 5, 5], [-90, -90, -40, -40], [110, 90, 900, 95], [0, 0, 1, 100]])
    for picture in (planes, Planes(*np.zeros((5, 3, 2), np.float32))):
        assert np.isfinite(describe(descriptor, picture, boxes)).all()


def test_invalid_pixels_are_unpolarised(planes):
    descriptor = made("polar-histogram", planes)
    assert not describe(descriptor, replace(planes, valid=~planes.valid), BOXES).any()


@given(st.integers(3, 90), st.integers(3, 90))
def test_resampling_is_opencvs(width, height):
    picture = np.random.default_rng(0).random((height, width), np.float32)
    flag = cv2.INTER_AREA if width >= 30 else cv2.INTER_LINEAR
    expected = cv2.resize(picture, (30, height), interpolation=flag)
    flag = cv2.INTER_AREA if height >= 30 else cv2.INTER_LINEAR
    expected = cv2.resize(expected, (30, 30), interpolation=flag)
    ours = resample(picture, np.array([[0.0, 0, width, height]]), 30, 30)
    np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_the_papers_hog_pads_a_wide_window(planes):
    blocks = describe(made("paper-hog", planes), planes, np.array([[0, 40, 120, 60]]))
    blocks = blocks.reshape(7, 15, 36)
    assert blocks[:, 7].any()
    assert not blocks[:, :4].any()


@pytest.mark.parametrize("pair", [p for p in visual_words.Pair.__args__ if "surf" not in p])
def test_each_published_pair_gives_a_bag(planes, pair):
    bags = describe(made("visual-words", planes, pair=pair), planes, BOXES)
    assert (bags**2).sum(axis=1) == pytest.approx(1)


def test_a_missing_algorithm_is_named(monkeypatch):
    monkeypatch.delattr(cv2.xfeatures2d, "SURF_create", raising=False)
    visual_words._algorithm.cache_clear()
    with pytest.raises(ValueError, match="no SURF, which needs a build with OPENCV_ENABLE_NONFREE"):
        visual_words.VisualWords(pair="fast-surf")


def test_grey_pictures_are_refused_by_a_polarimetric_descriptor(planes):
    with pytest.raises(InputError, match="needs a polarimeter"):
        describe(made("clusters", planes), Planes(planes.i), BOXES)


def test_a_descriptor_of_ones_own_can_ask_for_polarisation(planes):
    class Mine(Descriptor):
        needs_polarisation = True

    with pytest.raises(InputError, match="Mine needs a polarimeter"):
        describe(Mine(), Planes(planes.i), BOXES)
