"""Run `pvd` as a user does, and measure it."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Cost(NamedTuple):
    wall_s: float
    processor_s: float
    peak_mb: float


def pvd(*arguments, **popen_options):
    program = "from polar_vehicle_detection.cli.main import main; main()"
    command, start_s = [sys.executable, "-c", program, *map(str, arguments)], time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, **popen_options)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"`pvd {arguments[0]}` failed")
    processor_s = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - start_s, processor_s, usage.ru_maxrss / 1024)
