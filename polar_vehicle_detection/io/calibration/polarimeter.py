"""Polarimeter calibration files: NumPy archives that hold plain arrays and a version."""

import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from polar_vehicle_detection.atomic import save_arrays
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.polarimetry.calibration.polarimeter import PolarimeterCalibration
from polar_vehicle_detection.polarimetry.layout import analyser_response, checked_layout

VERSION = 1
# Analysers that pass less of the polarised light than this measure only noise.
MIN_MODULATION = 0.01


def open_archive(path: Any) -> np.lib.npyio.NpzFile:
    """Open an .npz file. `np.load` would take any other kind of file for a pickle, and say so."""
    return np.lib.npyio.NpzFile(path)


def write_polarimeter_calibration(path: Path, calibration: PolarimeterCalibration) -> None:
    save_arrays(path, {"version": VERSION, **asdict(calibration)})


def read_polarimeter_calibration(path: Path) -> PolarimeterCalibration:
    try:
        with open_archive(path) as arrays:
            version = int(arrays["version"])
            if version > VERSION:
                raise InputError(f"its version {version} needs a newer release")
            shortest_um, longest_um = arrays["band_um"].tolist()
            calibration = PolarimeterCalibration(
                gain=arrays["gain"].astype(np.float32, order="C"),
                offset=arrays["offset"].astype(np.float32, order="C"),
                bad=arrays["bad"].astype(bool, order="C"),
                layout=checked_layout(arrays["layout"]),
                angles_deg=arrays["angles_deg"].astype(float).reshape(4),
                modulation=arrays["modulation"].astype(float).reshape(4),
                band_um=(shortest_um, longest_um),
            )
        _check(calibration)
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not a usable file from `pvd calibrate polarimeter`: {error}"
        ) from None
    return calibration


def _check(calibration: PolarimeterCalibration) -> None:
    gain, offset = calibration.gain, calibration.offset
    if gain.ndim != 2 or not gain.shape == offset.shape == calibration.bad.shape:
        raise InputError("gain, offset and bad are not images of one size")
    response = analyser_response(calibration.angles_deg, calibration.modulation)
    if not all(np.isfinite(values).all() for values in (gain, offset, response)):
        raise InputError("it holds values that are not finite")
    if np.linalg.svd(response - response.mean(axis=0))[1][-1] < MIN_MODULATION:
        raise InputError("its analysers cannot tell Q from U")
