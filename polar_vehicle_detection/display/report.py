"""report.html: one page about a run, which needs no network."""

import base64
from pathlib import Path

import cv2
import jinja2
import numpy as np

from polar_vehicle_detection.atomic import whole_file
from polar_vehicle_detection.display.style import track_colour
from polar_vehicle_detection.display.summary import SEEING, Summary
from polar_vehicle_detection.stamped import Hypothesis

CUE_WIDTH_PX = 320


def write_report(path: Path, summary: Summary, title: str, video_name: str) -> None:
    source = Path(__file__).with_name("report.html.j2").read_text(encoding="utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    farthest_m = [np.abs(one.path_m).max(initial=0) for one in summary.vehicles.values()]
    reach_m = 20 * np.ceil(max(farthest_m, default=0) / 20)
    page = template.render(
        title=title,
        run=summary,
        video=video_name,
        poster=None if summary.poster is None else _data_url(summary.poster),
        cues=[(cue, _cue_picture(cue)) for cue in summary.poster_cues.values()],
        reach_m=float(reach_m),
        seeing=SEEING,
        colour=lambda track_id: "#{2:02x}{1:02x}{0:02x}".format(*track_colour(track_id)),
        median=np.median,
    )
    with whole_file(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def _cue_picture(cue: Hypothesis) -> str:
    width, height = cue.image_size
    size = (CUE_WIDTH_PX, max(CUE_WIDTH_PX * height // width, 1))
    grey = cv2.resize(cue.confidence, size, interpolation=cv2.INTER_AREA)
    return _data_url(cv2.applyColorMap(grey, cv2.COLORMAP_INFERNO))


def _data_url(picture: np.ndarray) -> str:
    content = cv2.imencode(".jpg", picture)[1].tobytes()
    return "data:image/jpeg;base64," + base64.b64encode(content).decode()
