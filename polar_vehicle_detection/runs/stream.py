"""Live cameras through the whole graph, into a folder that rolls over."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from polar_vehicle_detection.display.summary import Summary
from polar_vehicle_detection.io.tables.events import EventLines
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.feed import Feed
from polar_vehicle_detection.pipeline.offline import run_offline
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.runs.folder import REPORT, RunFolder, recorded_topics
from polar_vehicle_detection.runs.frame_index import FrameIndex
from polar_vehicle_detection.runs.interrupts import deferred_interrupt
from polar_vehicle_detection.runs.rolling import RollingFolder
from polar_vehicle_detection.stamped import NS_PER_S

REPORT_EVERY_S = 15.0
# However long the report grows, rewriting it takes no more than this share of the time.
REPORT_SHARE = 0.005


@dataclass(frozen=True)
class StreamOptions:
    seconds: float | None
    roll_s: int
    keep_gb: float
    overwrite: bool = False
    with_masks: bool = False


def run_stream(
    rig: Rig,
    out: Path,
    options: StreamOptions,
    say: Callable[[str], None],
    as_json: EventLines | None = None,
) -> Summary:
    """Run until interrupted, which is the usual end. Return the last period's summary."""
    feed, index = Feed(rig, options.seconds), FrameIndex()
    rolling = RollingFolder(out, options.keep_gb * 1e9, options.overwrite)
    offset_ns = round(rig.cameras[rig.primary].time_offset_s * NS_PER_S)
    folder: RunFolder | None = None
    period, report_s = 0, 0.0

    def counted(stop: Event) -> Iterator[topics.Message]:
        """The graph has finished one frame when it asks for the next, so periods change here."""
        nonlocal folder, period, report_s
        with closing(feed.items(stop)) as items:
            for topic, item in items:
                if topic == topics.raw(rig.primary):
                    now = (item.stamp_ns + offset_ns) // (options.roll_s * NS_PER_S)
                    is_due = time.monotonic() > report_s
                    if folder is None or now != period or (is_due and rolling.is_full()):
                        if folder is None:
                            say(f"Watching {feed.title}. Ctrl-C stops. Open {out / REPORT}")
                        files.close()
                        rolling.begin_period()
                        period, report_s = now, time.monotonic() + REPORT_EVERY_S / 5
                        files.callback(rolling.join_counts)
                        folder = RunFolder(out, rig, index, feed.title, options.with_masks, as_json)
                        files.enter_context(folder)
                    elif is_due:
                        start_s = time.monotonic()
                        folder.write_report()
                        taken_s = time.monotonic() - start_s
                        report_s = start_s + max(REPORT_EVERY_S, taken_s / REPORT_SHARE)
                    index.add(item.stamp_ns + offset_ns)
                yield topic, item

    try:
        with deferred_interrupt() as stop, ExitStack() as files:
            for topic, item in run_offline(rig, counted(stop), recorded_topics(rig)):
                assert folder is not None
                folder.write(topic, item)
    except KeyboardInterrupt:
        if folder is None:
            raise
    assert folder is not None
    return folder.summary
