"""`pvd detect`."""

import logging
from contextlib import ExitStack
from pathlib import Path

import click

from polar_vehicle_detection.cli.options import EXISTING, EXISTING_FILE, NEW_FILE, overwrite_option
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.outputs import claim_output

logger = logging.getLogger(__name__)


@click.command()
@click.argument("folder", type=EXISTING)
@click.option("--out", required=True, type=NEW_FILE, help="The CSV file of detections.")
@click.option(
    "--rig", "rig_path", type=EXISTING_FILE, help="A rig whose first camera took the pictures."
)
@click.option(
    "--min-score",
    default=0.4,
    type=click.FloatRange(0, 1),
    help="The weakest box to keep. Use 0.05 to measure AP, and 0.1 for `pvd track`.",
)
@overwrite_option
def command(
    folder: Path, out: Path, rig_path: Path | None, min_score: float, overwrite: bool
) -> None:
    """Find the vehicles in each picture of FOLDER, on its own.

    The pictures are taken to be thermal unless --rig says otherwise.
    """
    from tqdm import tqdm

    from polar_vehicle_detection.api import Detector
    from polar_vehicle_detection.io.frames.images import list_images
    from polar_vehicle_detection.io.frames.sources import ASSUMED_RATE_HZ
    from polar_vehicle_detection.io.tables.results import DetectionsWriter
    from polar_vehicle_detection.pipeline.rig import load_rig

    claim_output(out, overwrite)
    rig = load_rig(rig_path) if rig_path else None
    detect = Detector(min_score=min_score, rig=rig)
    rate_hz = (rig.cameras[rig.primary].rate_hz if rig else None) or ASSUMED_RATE_HZ
    paths = list_images(folder) if folder.is_dir() else [folder]
    faults, found = [], 0
    with ExitStack() as files:
        writer = None
        for number, path in enumerate(tqdm(paths, unit="picture", disable=None)):
            try:
                detections = detect(path, number / rate_hz)
            except InputError as error:
                faults.append(str(error) if path.name in str(error) else f"{path}: {error}")
                continue
            # Opened late, so that a run in which nothing works replaces nothing.
            writer = writer or files.enter_context(DetectionsWriter(out))
            writer.write(number, detections, path.name)
            found += len(detections.boxes)
    if writer is None:
        raise InputError(faults[0])
    for fault in faults:
        logger.warning("skipped %s", fault)
    click.echo(f"{found} vehicles in {len(paths) - len(faults)} pictures, written to {out}")
