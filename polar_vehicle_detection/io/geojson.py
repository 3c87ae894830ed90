"""Geo-referenced tracks as GeoJSON (RFC 7946)."""

import json
import math
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from itertools import groupby
from pathlib import Path

from polar_vehicle_detection.atomic import whole_file
from polar_vehicle_detection.stamped import NS_PER_S, Tracks

VERSION = 1


class GeoPaths:
    """Gathers tracks' places on Earth in a temporary file, as a long drive has millions."""

    def __init__(self) -> None:
        self._store = sqlite3.connect("", check_same_thread=False)
        self._store.execute("CREATE TABLE points (id, longitude, latitude, z, time, speed, type)")
        self.is_empty = True

    def add(self, result: Tracks) -> None:
        for track in result.tracks:
            if track.geographic is not None:
                latitude, longitude, altitude = map(float, track.geographic)
                place = (round(longitude, 8), round(latitude, 8), round(altitude, 2))
                velocity = track.velocity_mps
                speed_mps = None if velocity is None else round(math.hypot(*velocity[:2]), 2)
                point = (int(track.id), *place, result.stamp_ns / NS_PER_S, speed_mps, track.type)
                self._store.execute("INSERT INTO points VALUES (?, ?, ?, ?, ?, ?, ?)", point)
                self.is_empty = False

    def write(self, path: Path) -> None:
        """Write a feature for each track."""
        points = self._store.execute("SELECT * FROM points ORDER BY id, rowid")
        with whole_file(path) as draft, draft.open("w", encoding="utf-8") as file:
            file.write(f'{{"type": "FeatureCollection", "version": {VERSION}, "features": [')
            for index, (_, rows) in enumerate(groupby(points, lambda point: point[0])):
                file.write((",\n" if index else "\n") + json.dumps(_feature(list(rows))))
            file.write("]}\n")

    def close(self) -> None:
        self._store.close()


def write_geojson(path: Path, results: Iterable[Tracks]) -> None:
    with closing(GeoPaths()) as paths:
        for result in results:
            paths.add(result)
        paths.write(path)


def _feature(rows: list[tuple]) -> dict:
    ids, *coordinates, times_s, speeds_mps, types = zip(*rows, strict=True)
    places = list(zip(*coordinates, strict=True))
    line = len(places) > 1
    return {
        "type": "Feature",
        "id": ids[0],
        "geometry": {
            "type": "LineString" if line else "Point",
            "coordinates": places if line else places[0],
        },
        "properties": {
            "id": ids[0],
            "type": types[-1],
            "times_s": times_s,
            "speeds_mps": speeds_mps,
        },
    }
