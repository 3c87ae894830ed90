"""Tracks as the fields of vision_msgs (version 4) arrays."""

import numpy as np

from polar_vehicle_detection.io.messages.encoding import Fields, header_fields, xyz
from polar_vehicle_detection.stamped import Track, Tracks

# The filter keeps no variance of these; ROS's custom for that is a huge one.
UNKNOWN_VARIANCE = 1e6


def detections_2d(tracks: Tracks, optical_frame: str) -> Fields:
    header = header_fields(tracks.stamp_ns, optical_frame)

    def detection(track: Track) -> Fields:
        x1, y1, x2, y2 = track.box.tolist()
        centre = {"position": {"x": (x1 + x2) / 2, "y": (y1 + y2) / 2}}
        box = {"center": centre, "size_x": float(x2 - x1), "size_y": float(y2 - y1)}
        return _detection(track, header, box, {})

    return {"header": header, "detections": [detection(track) for track in tracks.tracks]}


def detections_3d(tracks: Tracks, base_frame: str) -> Fields:
    """Tracks with no position are left out."""
    header, detections = header_fields(tracks.stamp_ns, base_frame), []
    for track in tracks.tracks:
        if track.position_m is None or track.size_m is None or track.covariance is None:
            continue
        half_rad = (track.heading_rad or 0) / 2
        pose = {
            # A track's position is on the road, and a box's is at half its height.
            "position": xyz(track.position_m + np.array([0, 0, track.size_m[2] / 2])),
            "orientation": xyz((0, 0, np.sin(half_rad), np.cos(half_rad))),
        }
        covariance = np.eye(6) * UNKNOWN_VARIANCE
        covariance[:3, :3] = track.covariance[:3, :3]
        box = {"center": pose, "size": xyz(track.size_m)}
        place = {"pose": pose, "covariance": covariance.ravel()}
        detections.append(_detection(track, header, box, place))
    return {"header": header, "detections": detections}


def _detection(track: Track, header: Fields, box: Fields, place: Fields) -> Fields:
    result = {"hypothesis": {"class_id": track.type, "score": float(track.score)}, "pose": place}
    return {"header": header, "id": str(track.id), "bbox": box, "results": [result]}
