"""Geo-referenced tracks as GeoJSON (RFC 7946)."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from polar_vehicle_detection.stamped import NS_PER_S, Tracks

VERSION = 1


def write_geojson(path: Path, results: Iterable[Tracks]) -> int:
    """Write a feature for each track that has a place on Earth, and return how many there are."""
    points: dict[int, list[tuple]] = defaultdict(list)
    for result in results:
        for track in result.tracks:
            if track.geographic is not None and track.velocity_mps is not None:
                latitude, longitude, altitude = track.geographic
                place = [round(longitude, 8), round(latitude, 8), round(altitude, 2)]
                speed_mps = round(math.hypot(*track.velocity_mps[:2]), 2)
                points[track.id].append((place, result.stamp_ns / NS_PER_S, speed_mps, track.type))
    features = [_feature(track_id, *zip(*rows, strict=True)) for track_id, rows in points.items()]
    collection = {"type": "FeatureCollection", "version": VERSION, "features": features}
    path.write_text(json.dumps(collection) + "\n", encoding="utf-8")
    return len(features)


def _feature(track_id: int, places: tuple, times_s: tuple, speeds_mps: tuple, types: tuple) -> dict:
    line = len(places) > 1
    return {
        "type": "Feature",
        "id": track_id,
        "geometry": {
            "type": "LineString" if line else "Point",
            "coordinates": places if line else places[0],
        },
        "properties": {
            "id": track_id,
            "type": types[-1],
            "times_s": times_s,
            "speeds_mps": speeds_mps,
        },
    }
