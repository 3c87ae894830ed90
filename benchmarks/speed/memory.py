"""Peak memory of `pvd run` on a small simulated recording, and on one ten times as long."""

import tempfile
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.command import pvd
from polar_vehicle_detection.io.bags.reader import BagReader
from polar_vehicle_detection.io.bags.writer import BagWriter
from polar_vehicle_detection.stamped import NS_PER_S

CLIP_S, RATE_HZ = 6, 10
# A place on Earth, so that the GeoJSON file is written too.
SETTINGS = """recognition: {working_pixels: 40960}
tracker: {latitude_deg: 55.9, longitude_deg: -3.3, heading_deg: 0}
"""


@click.command(help=__doc__)
@click.option("--platform", default="moving", help="moving or static.")
@click.option("--repeats", default=4, help="The short recording is a clip this many times over.")
def main(platform: str, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rig = Path(name), Path(name, "clip", "rig.yaml")
        scene = ("--seed", 15, "--platform", platform, "--size", 160, 128, "--rate-hz", RATE_HZ)
        pvd("simulate", *scene, "--no-visible", "--duration-s", CLIP_S, "--out", rig.parent)
        rig.write_text(rig.read_text() + SETTINGS)
        clip, peaks_mb = BagReader(rig.parent / "bag"), []
        for count in (1, repeats, 10 * repeats):  # The first run fills Numba's cache.
            with BagWriter(folder / f"bag{count}") as bag:
                for shift_ns in range(0, count * CLIP_S * NS_PER_S, CLIP_S * NS_PER_S):
                    for topic, item in clip.items(clip.topics):
                        bag.write(topic, replace(item, stamp_ns=item.stamp_ns + shift_ns), "")
            out = folder / f"out{count}"
            peaks_mb.append(pvd("run", folder / f"bag{count}", "--rig", rig, "--out", out).peak_mb)
    frames = repeats * CLIP_S * RATE_HZ
    print(f"{frames} frames: {peaks_mb[1]:.0f} MB; {10 * frames} frames: {peaks_mb[2]:.0f} MB")


if __name__ == "__main__":
    main()
