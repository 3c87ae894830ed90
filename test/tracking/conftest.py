"""Scenes whose truth is known, drawn with OpenCV's projection and not the tracker's own."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from polar_vehicle_detection.geometry.camera import Camera, Intrinsics, Mount
from polar_vehicle_detection.stamped import Detections

SIZE = (640, 512)


def camera(height_m=1.6, pitch_deg=0.0, distortion=()):
    lens = Intrinsics(SIZE, 600, 600, 319.5, 255.5, distortion)
    return Camera(lens, Mount(xyz_m=(0, 0, height_m), rpy_deg=(0, pitch_deg, 0)))


def box(camera, x, y, heading=0.0, size=(4.0, 1.7, 1.5), cabin=0.55):
    """Return the box of a body with wheels and a cabin, cut to the frame."""
    unit = np.array(list(itertools.product((-0.5, 0.5), (-0.5, 0.5), (0, 1))))
    body = unit * (1, 1, 0.45) + (0, 0, 0.15)
    points = np.vstack([unit * (0.8, 1, 0.3), body, unit * (cabin, 0.85, 1)]) * size
    ground = (points[:, 0] + 1j * points[:, 1]) * np.exp(1j * heading) + complex(x, y)
    points = np.column_stack([ground.real, ground.imag, points[:, 2]])
    pose = camera.base_from_optical
    pixels = camera.intrinsics.project((points - pose[:3, 3]) @ pose[:3, :3]) + 0.5
    return np.concatenate([pixels.min(axis=0), pixels.max(axis=0)]).clip(0, SIZE * 2)


def found(time_s, *boxes, score=0.9, types=(0.25,) * 4, cues=(), blind=False):
    count = len(boxes)
    return Detections(
        round(time_s * 1e9),
        SIZE,
        np.array(boxes, float).reshape(-1, 4),
        np.full(count, score),
        np.tile(types, (count, 1)),
        (cues,) * count,
        blind=blind,
    )


@pytest.fixture
def scene():
    return SimpleNamespace(camera=camera, box=box, found=found)
