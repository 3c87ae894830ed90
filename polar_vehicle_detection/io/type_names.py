"""What other people's class names mean here."""

import re
import unicodedata
from functools import lru_cache

from polar_vehicle_detection.stamped import UNKNOWN_TYPE, VEHICLE

NAMES = {
    "car": ("car", "sedan", "saloon", "hatchback", "taxi", "automobile"),
    "suv": ("suv", "4x4", "pickup", "pickuptruck", "jeep"),
    "lgv": ("lgv", "van", "minivan", "minibus"),
    "hgv": ("hgv", "truck", "lorry", "bus", "coach"),
    UNKNOWN_TYPE: ("unknown", "vehicle", "othervehicle", ""),
}
OTHER_NAMES = {
    "person": ("person", "pedestrian", "people", "human"),
    "rider": ("rider", "cyclist", "bicyclist", "motorcyclist"),
}
KIND_OF_NAME = {name: kind for kind, names in (NAMES | OTHER_NAMES).items() for name in names}


@lru_cache(maxsize=1024)
def _kind(name: str) -> str | None:
    name = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())
    return KIND_OF_NAME.get(name) or KIND_OF_NAME.get(name.removesuffix("s") or name)


def vehicle_type(name: str) -> str | None:
    """Return one of `VEHICLE_TYPES`, `unknown` for an untyped vehicle, or None for other things."""
    return kind if (kind := _kind(name)) in NAMES else None


def object_class(name: str) -> str | None:
    """Return one of `OBJECT_CLASSES`, or None for other things."""
    return VEHICLE if (kind := _kind(name)) in NAMES else kind
