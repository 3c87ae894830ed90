"""`pvd calibrate polarimeter`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from polar_vehicle_detection.cli.options import EXISTING, NEW_FILE, overwrite_option, topic_option
from polar_vehicle_detection.cli.options.outputs import claim
from polar_vehicle_detection.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from polar_vehicle_detection.polarimetry.calibration.analysers import AnalyserFit
    from polar_vehicle_detection.polarimetry.calibration.flat_fields import FlatFit

Recordings = tuple[tuple[float, Path], ...]
RECORDING = (click.FloatRange(-200, 3000), EXISTING)
recordings = partial(click.option, type=RECORDING, multiple=True, metavar="CELSIUS FRAMES")


@click.command()
@recordings("--flat", "flats", required=True, help="A blackbody filling the view; two or more.")
@recordings("--series", help="A polariser that turns in front of the blackbody. Give two, or none.")
@click.option("--step-deg", type=float, help="The polariser's turn from one frame to the next.")
@click.option("--start-deg", default=0.0, help="Its angle in the first frame, with --step-deg.")
@click.option("--angles-deg", help="Or each of its angles, such as 0,30,60,90,120,150.")
@click.option("--layout", help="The 2x2 cell, row by row. The series tell it, or check it.")
@click.option(
    "--band-um",
    type=click.FloatRange(1, 100),
    nargs=2,
    default=(8.0, 12.0),
    help="The camera's band of wavelengths.",
)
@click.option("--out", type=NEW_FILE, required=True, help="The calibration file (.npz).")
@topic_option
@overwrite_option
def command(
    flats: Recordings,
    series: Recordings,
    step_deg: float | None,
    start_deg: float,
    angles_deg: str | None,
    layout: str | None,
    band_um: tuple[float, float],
    out: Path,
    topic: str | None,
    overwrite: bool,
) -> None:
    """Measure a polarimeter's gains, offsets, bad pixels and analysers.

    FRAMES is a folder of images, a multi-page image, a lossless video or a bag. The polariser's
    angles count anticlockwise from the horizontal, as the image is seen.
    """
    import numpy as np

    from polar_vehicle_detection.io.calibration.polarimeter import write_polarimeter_calibration
    from polar_vehicle_detection.polarimetry.calibration import flat_fields
    from polar_vehicle_detection.polarimetry.calibration.polarimeter import PolarimeterCalibration
    from polar_vehicle_detection.polarimetry.calibration.radiometry import ZERO_CELSIUS_K
    from polar_vehicle_detection.polarimetry.layout import checked_layout

    cell = () if layout is None else checked_layout(layout)
    if not series and not cell:
        raise InputError("give --layout, or two --series from which to tell it")
    if series and (len(series) != 2 or series[0][0] == series[1][0]):
        raise InputError("give two --series, at different temperatures of the source")
    if bool(series) != (step_deg is not None) + (angles_deg is not None):
        raise InputError("--series go with one of --step-deg and --angles-deg")
    if not band_um[0] < band_um[1]:
        raise InputError("--band-um takes the shorter wavelength, then the longer")
    if not np.isfinite([start_deg, step_deg or 0, *(celsius for celsius, _ in flats)]).all():
        raise InputError("temperatures and angles must be finite numbers")
    claim(out, overwrite)

    fields: list[flat_fields.FlatField] = []
    for celsius, path in flats:
        shape = fields[0].mean.shape if fields else None
        fields.append(
            flat_fields.average_flat_field(celsius + ZERO_CELSIUS_K, _read(path, topic), shape)
        )
    flat = flat_fields.fit_flat_fields(fields, band_um)
    _report_flat_fields(flat, flats)
    if series:
        fit = _fit_series(series, topic, flat, start_deg, step_deg, angles_deg)
        if cell and cell != fit.layout:
            raise InputError(
                f"--layout is {list(cell)}, but the series show {list(fit.layout)}; check it, and "
                "that the polariser's angles count anticlockwise as the image is seen"
            )
        cell, angles, modulation = fit.layout, fit.angles_deg, fit.modulation
        _report_analysers(fit)
    else:
        angles, modulation = np.array(cell, float), np.ones(4)
        click.echo("Without --series the analysers are taken as ideal, so DoLP will read low.")
    measured = (flat.gain, flat.offset, flat.bad, cell, angles, modulation, band_um)
    write_polarimeter_calibration(out, PolarimeterCalibration(*measured))
    click.echo(f"Wrote {out}")


def _read(path: Path, topic: str | None) -> Iterator["np.ndarray"]:
    from tqdm import tqdm

    from polar_vehicle_detection.io.frames.polarimeter import open_polarimeter_frames

    frames = open_polarimeter_frames(path, "mosaic", topic=topic)
    return (frame.pixels for frame in tqdm(frames, path.name, unit="frame", disable=None))


def _fit_series(
    series: Recordings,
    topic: str | None,
    flat: "FlatFit",
    start_deg: float,
    step_deg: float | None,
    text: str | None,
) -> "AnalyserFit":
    import numpy as np

    from polar_vehicle_detection.polarimetry.calibration import analysers

    try:
        angles = np.asarray_chkfinite((text or "").replace(",", " ").split(), float)
    except ValueError:
        raise InputError(f"--angles-deg takes numbers such as 0,30,60, not {text}") from None
    cold, warm = (
        analysers.analyser_means(_read(p, topic), flat, str(p)) for _, p in sorted(series)
    )
    if step_deg is not None:
        if len(cold) != len(warm):
            raise InputError(
                f"with --step-deg the series must be of one length, not {len(cold)} and {len(warm)}"
            )
        angles = start_deg + step_deg * np.arange(len(cold))
    return analysers.fit_analysers(cold, warm, angles)


def _report_flat_fields(flat: "FlatFit", flats: Recordings) -> None:
    if flat.residuals_k is None:
        click.echo("Two flat fields fit exactly; a third would show the residuals.")
    else:
        for (celsius, _), residual_k in zip(flats, flat.residuals_k, strict=True):
            click.echo(f"Flat field at {celsius:g} C: residual {residual_k:.3f} K RMS")
    click.echo(f"Dead pixels: {flat.dead.sum()}")
    if flat.noise_k is None:
        click.echo("Flickering pixels: unknown, as each flat field has only one frame")
    else:
        click.echo(f"Flickering pixels: {flat.flickering.sum()}")
        click.echo(f"Noise of one pixel: {flat.noise_k:.3f} K")


def _report_analysers(fit: "AnalyserFit") -> None:
    from polar_vehicle_detection.polarimetry.calibration.polarimeter import contrast

    click.echo(f"Layout: {list(fit.layout)}")
    for k, nominal in enumerate(fit.layout):
        click.echo(
            f"Analyser {nominal:3}: angle {fit.angles_deg[k]:6.2f} +/- "
            f"{fit.angle_sigmas_deg[k]:.2f} deg, contrast {contrast(fit.modulation)[k]:.3f}, "
            f"modulation {fit.modulation[k]:.3f}, residual {fit.residuals[k]:.2%} of the amplitude"
        )
