"""`pvd run` on simulated recordings: two workers on two cores, against one process on one core.

Times are of the whole command, so those of two workers include the cluster's start.
"""

import os
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.command import pvd

TARGET = 1.7
ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def seconds_on(cores, *arguments):
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    environment = os.environ | dict.fromkeys(ONE_THREAD, "1")
    return pvd(
        *arguments, env=environment, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
    ).wall_s


@click.command(help=__doc__)
@click.option("--recordings", default=12, help="Links to one simulated drive.")
@click.option("--duration-s", default=8.0, help="Its length, at 12 frames a second.")
def main(recordings: int, duration_s: float) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pvd("simulate", "--scene", "demo", "--duration-s", duration_s, "--out", folder / "drive")
        bags = [folder / f"drive{index}" for index in range(recordings)]
        for bag in bags:
            bag.symlink_to(folder / "drive" / "bag")
        rig = ("--rig", folder / "drive" / "rig.yaml")
        pvd("run", bags[0], *rig, "--out", folder / "warm")  # fills Numba's cache
        seconds, tables = [], []
        for workers in (1, 2):
            out = folder / f"workers{workers}"
            seconds.append(
                seconds_on(workers, "run", *bags, *rig, "--out", out, "--workers", workers)
            )
            tables.append([path.read_bytes() for path in sorted(out.glob("*/*.csv"))])
    print(f"{recordings} simulated recordings of {duration_s:g} s")
    print("one worker {:.1f} s, two workers {:.1f} s".format(*seconds))
    print(f"speed-up {seconds[0] / seconds[1]:.2f}x (target {TARGET}x)")
    if tables[0] != tables[1]:
        sys.exit("the CSV files differ")
    print(f"all {len(tables[0])} CSV files are equal")


if __name__ == "__main__":
    main()
