"""A robot's coordinate frames, as TF links them, and tracks in another frame."""

import math
import re
import warnings
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from polar_vehicle_detection.geometry.camera import BODY_FROM_OPTICAL, Mount
from polar_vehicle_detection.stamped import Link, Track, Tracks

AnyTracks = TypeVar("AnyTracks", bound=Tracks)
# No camera that watches a road looks this far upwards, so such a z axis is "up", not "forward".
MAX_ELEVATION_DEG = 20.0


class FrameTree:
    """The newest pose of each frame in its parent."""

    def __init__(self) -> None:
        self.links: dict[str, Link] = {}  # by child
        self.static: set[str] = set()  # the children whose links never change

    def add(self, link: Link, is_static: bool) -> None:
        self.links[link.child] = link
        (self.static.add if is_static else self.static.discard)(link.child)

    @property
    def frames(self) -> list[str]:
        return sorted({*self.links, *(link.parent for link in self.links.values())})

    def __contains__(self, frame: str) -> bool:
        return frame in self.links or any(link.parent == frame for link in self.links.values())

    def lineage(self, frame: str) -> list[str]:
        """Return the frame, its parent, and so on up to the root."""
        frames = [frame]
        while (link := self.links.get(frames[-1])) and link.parent not in frames:
            frames.append(link.parent)
        return frames

    def rigid_root(self, frame: str) -> str:
        """Return the highest frame that static links join to this one."""
        lineage = self.lineage(frame)
        return next((one for one in lineage if one not in self.static), lineage[-1])

    def find(self, frame: str, name: re.Pattern[str]) -> str | None:
        """Return the highest ancestor with such a name, else such a frame fixed to an ancestor."""
        lineage = self.lineage(frame)
        bodies = {self.rigid_root(one) for one in lineage}
        fixed = [one for one in self.frames if self.rigid_root(one) in bodies]
        return next(filter(name.fullmatch, [*reversed(lineage), *fixed]), None)

    def pose(self, frame: str, reference: str) -> np.ndarray | None:
        """Return the 4x4 reference-from-frame pose, or None if no links join them."""
        up, down = self.lineage(frame), self.lineage(reference)
        if (shared := next((one for one in up if one in down), None)) is None:
            return None
        poses = [np.eye(4), np.eye(4)]
        for side, lineage in enumerate((up, down)):
            for child in lineage[: lineage.index(shared)]:
                poses[side] = self.links[child].pose @ poses[side]
        return np.linalg.inv(poses[1]) @ poses[0]


def pose_of(mount: Mount) -> np.ndarray:
    """Return the 4x4 pose of the mounted forward-left-up frame."""
    pose = mount.base_from_optical()
    pose[:3, :3] = pose[:3, :3] @ BODY_FROM_OPTICAL.T
    return pose


def mount_of(pose: np.ndarray) -> Mount:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Looking straight down, roll and yaw are one angle.
        angles_deg = Rotation.from_matrix(pose[:3, :3]).as_euler("xyz", degrees=True)
    xyz_m, rpy_deg = ((np.round(values, 6) + 0.0).tolist() for values in (pose[:3, 3], angles_deg))
    return Mount(xyz_m=xyz_m, rpy_deg=rpy_deg)


def camera_body_pose(pose: np.ndarray, frame: str) -> np.ndarray:
    """Return a camera's forward-left-up pose, from that of the frame that its images name.

    REP 103 asks for an optical frame there, but many drivers name the camera's body.
    """
    z_elevation_deg = math.degrees(math.asin(np.clip(pose[2, 2], -1, 1)))
    is_upside_down_body = frame.endswith("link") and z_elevation_deg < MAX_ELEVATION_DEG - 90
    is_body = z_elevation_deg > MAX_ELEVATION_DEG or is_upside_down_body
    body = pose.copy()
    if "optical" in frame or not is_body:
        body[:3, :3] = pose[:3, :3] @ BODY_FROM_OPTICAL.T
    return body


def raised(height_m: float) -> np.ndarray:
    pose = np.eye(4)
    pose[2, 3] = height_m
    return pose


def moved(tracks: AnyTracks, pose: np.ndarray) -> AnyTracks:
    """Return the tracks along the axes of a frame in which their own has this 4x4 pose."""
    rotation = pose[:3, :3]

    def block_rotated(covariance: np.ndarray) -> np.ndarray:
        """Each 3x3 block alone, so that an unknown velocity's NaN stays out of the position's."""
        blocks = covariance.reshape(2, 3, 2, 3).swapaxes(1, 2)
        return (rotation @ blocks @ rotation.T).swapaxes(1, 2).reshape(6, 6)

    def move(track: Track) -> Track:
        if track.position_m is None or track.covariance is None:
            return track
        heading_rad = track.heading_rad or 0.0
        ahead = rotation @ (math.cos(heading_rad), math.sin(heading_rad), 0)
        return replace(
            track,
            position_m=rotation @ track.position_m + pose[:3, 3],
            velocity_mps=None if track.velocity_mps is None else rotation @ track.velocity_mps,
            covariance=block_rotated(track.covariance),
            heading_rad=None if track.heading_rad is None else math.atan2(ahead[1], ahead[0]),
        )

    return replace(tracks, tracks=tuple(map(move, tracks.tracks)))
