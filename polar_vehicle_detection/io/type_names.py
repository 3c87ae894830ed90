"""What other people's class names mean here."""

import re
from functools import lru_cache

from polar_vehicle_detection.stamped import UNKNOWN_TYPE

NAMES = {
    "car": ("car", "sedan", "saloon", "hatchback", "taxi", "automobile"),
    "suv": ("suv", "4x4", "pickup", "pickuptruck", "jeep"),
    "lgv": ("lgv", "van", "minivan", "minibus"),
    "hgv": ("hgv", "truck", "lorry", "bus", "coach"),
    UNKNOWN_TYPE: ("unknown", "vehicle", "othervehicle", ""),
}
TYPE_OF_NAME = {name: kind for kind, names in NAMES.items() for name in names}


@lru_cache(maxsize=1024)
def vehicle_type(name: str) -> str | None:
    """Return one of `VEHICLE_TYPES`, `unknown` for an untyped vehicle, or None for other things."""
    name = re.sub(r"[\W_]", "", name.lower())
    return TYPE_OF_NAME.get(name) or TYPE_OF_NAME.get(name.removesuffix("s") or name)
