"""A descriptor and an SVM as a window classifier, and its file."""

import os
import zipfile
import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from pydantic import BaseModel, ValidationError

from polar_vehicle_detection.atomic import save_arrays
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.recognition.descriptors import DESCRIPTORS
from polar_vehicle_detection.recognition.descriptors.base import (
    Descriptor,
    describe,
    descriptor_class,
)
from polar_vehicle_detection.recognition.windows import VEHICLE_OR_NOT, Planes
from polar_vehicle_detection.recognition.windows.svm import Svm
from polar_vehicle_detection.stamped import VEHICLE_TYPES

FORMAT_VERSION = 1
MAX_BYTES = 2**30
WINDOWS_AT_ONCE = 4096
# A model file is data, so it may have a module imported only if the user lists that here.
ALLOWED_VARIABLE = "PVD_DESCRIPTORS"
LEARNED = "learned_"


class _Version(BaseModel):
    kind: Literal["pvd window svm"]
    format: int


class _Header(_Version):
    method: str
    settings: dict[str, Any]
    classes: tuple[str, ...]
    simulation_only: bool


@dataclass(frozen=True)
class WindowSvm:
    method: str  # one of `DESCRIPTORS`, or an import path
    descriptor: Descriptor
    svm: Svm
    classes: tuple[str, ...]
    simulation_only: bool

    @property
    def needs_polarisation(self) -> bool:
        return self.descriptor.needs_polarisation

    def probabilities(self, planes: Planes, boxes: np.ndarray) -> np.ndarray:
        result = np.empty((len(boxes), len(self.classes)))
        for start in range(0, len(boxes), WINDOWS_AT_ONCE):
            rows = slice(start, start + WINDOWS_AT_ONCE)
            result[rows] = self.svm.probabilities(describe(self.descriptor, planes, boxes[rows]))
        return result

    def save(self, path: Path) -> None:
        header = _Header(
            kind="pvd window svm",
            format=FORMAT_VERSION,
            method=self.method,
            settings=self.descriptor.model_dump(mode="json"),
            classes=self.classes,
            simulation_only=self.simulation_only,
        )
        arrays = {field.name: getattr(self.svm, field.name) for field in fields(Svm)}
        arrays |= {LEARNED + name: array for name, array in self.descriptor.learned.items()}
        save_arrays(path, arrays | {"header": np.array(header.model_dump_json())})

    @classmethod
    def load(cls, path: Path) -> "WindowSvm":
        arrays = _read_arrays(path)
        header = _header(path, str(arrays.pop("header", "")))
        if header.method not in (*DESCRIPTORS, *os.environ.get(ALLOWED_VARIABLE, "").split(",")):
            raise InputError(
                f"{path} uses the descriptor {header.method}, which is not built in; to let it be "
                f"imported, set {ALLOWED_VARIABLE}={header.method}"
            )
        try:
            descriptor = descriptor_class(header.method).model_validate(header.settings)
            for name in [name for name in arrays if name.startswith(LEARNED)]:
                descriptor.learned[name.removeprefix(LEARNED)] = arrays.pop(name)
            svm = Svm(**arrays)
            sound = svm.is_consistent(_length(descriptor), len(header.classes))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (KeyError, TypeError, ValueError):
            sound = False
        if not sound or header.classes not in (VEHICLE_OR_NOT, VEHICLE_TYPES):
            raise InputError(f"{path} does not fit its descriptor, {header.method}; train it again")
        return cls(header.method, descriptor, svm, header.classes, header.simulation_only)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.lib.npyio.NpzFile(cast(Any, path)) as archive:
            if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
                raise ValueError("it unpacks to over 1 GiB")
            return {name: np.asarray(array) for name, array in archive.items()}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, MemoryError) as e:
        raise InputError(f"{path} is damaged, or is not a model: {e}") from None


def _header(path: Path, text: str) -> _Header:
    try:
        if (version := _Version.model_validate_json(text).format) != FORMAT_VERSION:
            raise InputError(
                f"{path} has model format {version}, and this release reads format "
                f"{FORMAT_VERSION}; upgrade the package"
            )
        return _Header.model_validate_json(text)
    except ValidationError:
        raise InputError(f"{path} is not a window model made by `pvd train`") from None


def _length(descriptor: Descriptor) -> int:
    """Describe one window of noise. This also compiles the kernels, so that no frame waits."""
    i, q, u = np.random.default_rng(0).uniform(1, 255, (3, 64, 64)).astype(np.float32)
    planes = Planes(i, q, u, np.ones(i.shape, bool), np.ones_like(i))
    return describe(descriptor, planes, np.array([[8, 8, 56, 56]])).shape[1]
