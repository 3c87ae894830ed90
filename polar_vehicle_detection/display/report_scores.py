"""Put the scores of `pvd evaluate tracks` into a run's report."""

import html
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from polar_vehicle_detection.atomic import whole_file
from polar_vehicle_detection.errors import InputError

SECTION = re.compile(r'(?<=<section id="scores">).*?(?=</section>)', re.DOTALL)
# Each column's title, and its keys in the scores.
COLUMNS = {
    "HOTA": ("hota",),
    "IDF1": ("idf1",),
    "Precision": ("precision",),
    "Recall": ("recall",),
    "Mean range error (m)": ("position", "range_error_m"),
    "Inside the 95% interval": ("position", "range_uncertainty", "inside_95"),
    "Median velocity error (m/s)": ("position", "median_velocity_error_mps"),
    "Right type": ("types", "accuracy"),
}


def add_scores(report: Path, scores: Mapping[str, Any], truth_name: str) -> None:
    page = report.read_text(encoding="utf-8", errors="replace")
    if not SECTION.search(page):
        raise InputError(f"{report} is not the report of a run")
    titles = cells = ""
    for title, keys in COLUMNS.items():
        value: Any = scores
        for key in keys:
            value = (value or {}).get(key)
        if value is not None:
            titles, cells = f"{titles}<th>{title}</th>", f"{cells}<td>{value:.2f}</td>"
    content = (
        f"<h2>Scores</h2><p>Against {html.escape(truth_name)}, at IoU {scores['iou']:g}.</p>"
        f"<table><tr>{titles}</tr><tr>{cells}</tr></table>"
    )
    with whole_file(report) as draft:
        page = SECTION.sub(lambda _: content, page, count=1)
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")
