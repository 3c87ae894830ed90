"""The Fast DDS profile that full-rate frames need."""

import os
from pathlib import Path

from polar_vehicle_detection.resources import CONFIG

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
# Fast DDS also reads these from the working folder.
PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")


def transport_environment() -> dict[str, str]:
    """Return the variables that select our profile, or none if the user has their own set-up."""
    variables = (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")
    if any(map(os.environ.get, variables)) or any(Path(name).exists() for name in PROFILE_FILES):
        return {}
    return dict.fromkeys(PROFILE_VARIABLES, str(CONFIG / "fastdds.xml"))
