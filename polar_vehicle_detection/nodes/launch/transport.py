"""The Fast DDS profile that full-rate frames need, fitted to this host."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.resources import CONFIG
from polar_vehicle_detection.runs.locks import SHARED_MEMORY, runtime_folder, try_lock

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
# Fast DDS also reads these from the working folder.
PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
MB = 2**20
# A process's shared memory: what loses no frame at 100 Hz, and what holds one large frame.
FULL_SEGMENT_MB, LEAST_SEGMENT_MB = 32, 4
# Its ports, and the small segment that ROS adds when discovery is limited to this host.
OVERHEAD_MB = 1.5
# A node that is started by itself leaves room for this many in all.
USUAL_PROCESSES = 4
# ROS keeps only the transports that it adds itself on loopback, and leaves a profile's open.
LOOPBACK = "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"
PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles"><profiles>
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>frames_shm</transport_id><type>SHM</type>
      <maxMessageSize>4194304</maxMessageSize><segment_size>{segment_bytes}</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>frames_udp</transport_id><type>UDPv4</type>
      <sendBufferSize>4194304</sendBufferSize><receiveBufferSize>4194304</receiveBufferSize>
      {interfaces}
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="frames" is_default_profile="true"><rtps>
    <userTransports>
      <transport_id>frames_shm</transport_id><transport_id>frames_udp</transport_id>
    </userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
  </rtps></participant>
</profiles></dds>
"""


def transport_environment(
    processes: int = USUAL_PROCESSES, environment: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """Return the variables that select our profile, or none if the user has their own set-up."""
    if _has_own_transport(environment):
        return {}
    segment_mb, is_local = _segment_mb(processes), environment.get("ROS_LOCALHOST_ONLY") == "1"
    path = runtime_folder() / f"fastdds-{segment_mb}mb-{'loopback' if is_local else 'open'}.xml"
    interfaces = LOOPBACK if is_local else ""
    draft = path.with_suffix(f".{os.getpid()}")  # Nodes that start together all write it.
    draft.write_text(PROFILE.format(segment_bytes=segment_mb * MB, interfaces=interfaces))
    draft.replace(path)
    return dict.fromkeys(PROFILE_VARIABLES, str(path))


def free_dead_segments() -> None:
    """A killed process leaves its shared memory behind. A live one holds a lock beside it."""
    for lock in SHARED_MEMORY.glob(f"fast*_{'[0-9a-f]' * 16}_el"):
        with suppress(OSError), lock.open("rb") as file:
            if lock.stat().st_uid == os.getuid() and try_lock(file.fileno()):
                lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)
                lock.unlink()


def _has_own_transport(environment: Mapping[str, str]) -> bool:
    """The profile that we ship for camera drivers, if it is exported, is not the user's own."""
    shipped = (CONFIG / "fastdds.xml").read_bytes()
    profiles = [Path(path) for path in map(environment.get, PROFILE_VARIABLES) if path]
    return (
        "fastrtps" not in (environment.get("RMW_IMPLEMENTATION") or "fastrtps")
        or bool(environment.get("FASTDDS_BUILTIN_TRANSPORTS"))
        or any(Path(name).exists() for name in PROFILE_FILES)
        or any(not path.is_file() or path.read_bytes() != shipped for path in profiles)
    )


def _segment_mb(processes: int) -> int:
    if not SHARED_MEMORY.is_dir():
        return FULL_SEGMENT_MB
    if _share_mb(processes) < FULL_SEGMENT_MB:
        free_dead_segments()
    if (share_mb := _share_mb(processes)) < LEAST_SEGMENT_MB:
        raise InputError(
            f"{SHARED_MEMORY} has {shutil.disk_usage(SHARED_MEMORY).free // MB} MB free, which is "
            f"too little for {processes} processes to pass frames; in Docker, add `--shm-size=512m`"
        )
    return min(share_mb, FULL_SEGMENT_MB)


def _share_mb(processes: int) -> int:
    """One more share is left for a camera's driver, or a program that reads the tracks."""
    return int(shutil.disk_usage(SHARED_MEMORY).free / MB / (processes + 1) - OVERHEAD_MB)
