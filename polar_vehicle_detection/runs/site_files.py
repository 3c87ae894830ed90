"""The site's part of a run's folder: events, their pictures, and counts."""

import bisect
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from polar_vehicle_detection.atomic import whole_file
from polar_vehicle_detection.display.report import SiteReport
from polar_vehicle_detection.display.site import camera_part, event_picture
from polar_vehicle_detection.display.summary import Summary
from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.io.frames.images import write_image
from polar_vehicle_detection.io.tables.events import (
    COUNT_COLUMNS,
    EVENT_COLUMNS,
    EventLines,
    count_rows,
    event_row,
    slowness,
)
from polar_vehicle_detection.io.tables.table import TableWriter
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.rig.cameras import camera_for_frame, load_camera
from polar_vehicle_detection.runs.frame_index import FrameIndex
from polar_vehicle_detection.site.counts import Counts
from polar_vehicle_detection.site.lines import passing_beside
from polar_vehicle_detection.site.places import outlines, points_of
from polar_vehicle_detection.site.stage import REMEMBERED_FRAMES
from polar_vehicle_detection.stamped import Events, Frame

EVENTS_CSV, COUNTS_CSV, EVENT_PICTURES = "events.csv", "counts.csv", "events"
MIN_BESIDE, MIN_BESIDE_SHARE = 3, 0.03


def remove_site_files(folder: Path) -> None:
    """Remove an earlier run's, but not a user's own files of these names."""
    if (folder / EVENTS_CSV).exists() and (folder / "frames.csv").exists():
        pictures = folder.glob(f"{EVENT_PICTURES}/{'[0-9]' * 6}*.jpg")
        for path in (*pictures, folder / EVENTS_CSV, folder / COUNTS_CSV):
            path.unlink(missing_ok=True)


class SiteFiles:
    def __init__(
        self, folder: Path, rig: Rig, index: FrameIndex, as_json: EventLines | None
    ) -> None:
        self._folder, self._rig, self._index, self._as_json = folder, rig, index, as_json
        self._table = TableWriter(folder / EVENTS_CSV, (*EVENT_COLUMNS, "picture"))
        self.counts = Counts(rig.site)
        self._unpictured: list[tuple[int, str, np.ndarray | None]] = []  # stamp, file and box
        self._last_picture: tuple[Frame, float] | None = None
        self._video_stamps_ns = array("q")
        self._video_frames: list[int] = []  # of each event

    def add_events(self, found: Events) -> None:
        for number, event in enumerate(found.events, len(self.counts.events)):
            frame = self._index.find(event.stamp_ns).number
            self._table.write_row((*event_row(frame, event), _picture_name(number)))
            self._unpictured.append((found.stamp_ns, _picture_name(number), event.box))
            stamps_ns = self._video_stamps_ns
            recent = max(len(stamps_ns) - REMEMBERED_FRAMES, 0)
            self._video_frames.append(bisect.bisect_left(stamps_ns, event.stamp_ns, recent))
        self.counts.add(found)
        if self._as_json:
            self._as_json(found, lambda stamp_ns: self._index.find(stamp_ns).number)
        self._write_pictures()

    def add_overlay(self, overlay: Frame, size: tuple[int, int] | None) -> None:
        """Take each frame of the video. `size` is that of the camera's frames."""
        self._video_stamps_ns.append(overlay.stamp_ns)
        picture, scale = camera_part(overlay.pixels, size or overlay.size)
        self._last_picture = Frame(overlay.stamp_ns, picture), scale
        self._write_pictures()

    def write_counts(self) -> None:
        path = self._folder / COUNTS_CSV
        with whole_file(path) as draft, TableWriter(draft, COUNT_COLUMNS) as table:
            table.write_rows(count_rows(self.counts))

    def report(self, video_rate_hz: float, summary: Summary) -> SiteReport:
        size = summary.size
        rig, settings = self._rig, self._rig.cameras[self._rig.primary]
        camera = camera_for_frame(settings, load_camera(settings), None, size) if size else Camera()
        pictures = map(_picture_name, range(len(self._video_frames)))
        times_s = ((frame + 0.5) / video_rate_hz for frame in self._video_frames)
        events = list(zip(self.counts.events, pictures, times_s, strict=True))
        outlines_m = outlines(rig.site, camera, rig.origin, in_pixels=False)
        return SiteReport(self.counts, events, outlines_m, list(filter(None, self._notes(summary))))

    def _notes(self, summary: Summary) -> Iterator[str]:
        """Yield what a reader of the counts and speeds must know."""
        site = self._rig.site
        yield slowness(self.counts.rate_hz)
        for name, line in site.lines.items():
            paths = (one.path_px if line.px else one.path_m for one in summary.vehicles.values())
            beside = passing_beside(points_of(line, self._rig.origin), paths)
            counted = sum(event.place == name for event in self.counts.events)
            if beside >= max(MIN_BESIDE, MIN_BESIDE_SHARE * counted):
                yield (
                    f'{beside} tracks passed just beyond an end of the line "{name}". '
                    "Lengthen it if they should count."
                )
        if site.speed_error_percent:
            yield f"Speeds are calibrated to {site.speed_error_percent:g}%, 19 times in 20."

    def close(self) -> None:
        self._table.close()
        self._write_pictures(however_old=True)

    def _write_pictures(self, however_old: bool = False) -> None:
        """Live, an event's frame may come after it, or be dropped."""
        while self._unpictured and self._last_picture:
            (picture, scale), (stamp_ns, name, box) = self._last_picture, self._unpictured[0]
            if picture.stamp_ns < stamp_ns and not however_old:
                return
            (self._folder / EVENT_PICTURES).mkdir(exist_ok=True)
            part = event_picture(picture.pixels, None if box is None else box * scale)
            write_image(self._folder / name, part)
            del self._unpictured[0]


def _picture_name(number: int) -> str:
    return f"{EVENT_PICTURES}/{number:06d}.jpg"
