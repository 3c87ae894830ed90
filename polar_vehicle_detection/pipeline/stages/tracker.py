"""Detections to tracks, at the camera's rate."""

import logging
from dataclasses import replace

from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.pairing import CLOCK_FAULT_NS, Wait
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.stages.base import Inputs, Outputs, RigCamera, Stage
from polar_vehicle_detection.stamped import NS_PER_S, Detections, Hypothesis, Tracks
from polar_vehicle_detection.tracking.tracker import Tracker, compile_kernels

logger = logging.getLogger(__name__)

# A vehicle can come into view and close in this time, so older detections leave the tracks blind.
MAX_DETECTIONS_AGE_NS = NS_PER_S


class TrackIds:
    """It outlives a restart of the stage, so that no two vehicles of a run share an id."""

    next = 1


class TrackerStage(Stage[Hypothesis]):
    """Detections may be of an earlier frame, so the tracks are predicted on to this one."""

    def __init__(self, rig: Rig) -> None:
        self.ids = TrackIds()
        self._picture = topics.picture(rig, rig.primary)
        companions: dict[topics.Topic, Wait] = {
            topics.camera_info(rig.primary): Wait.TIMELESS,
            topics.ODOMETRY: Wait.IF_DUE,
            topics.FIX: Wait.NEVER,
            topics.DETAILS: Wait.UNTIL_NEXT_LEAD,
            topics.DETECTIONS: Wait.UNTIL_NEXT_LEAD,
        }
        if rig.tracker.needs_frames:
            companions[self._picture] = Wait.SAME_FRAME
        super().__init__("tracker", topics.FUSED, companions, {topics.TRACKS: rig.base_frame})

    def start(self, rig: Rig) -> None:
        compile_kernels()
        self._camera = RigCamera(rig, rig.primary)
        self._tracker = Tracker(rig.tracker, rig.platform == "static", self.ids.next)
        self._used: Detections | None = None

    def process(self, fused: Hypothesis, inputs: Inputs, outputs: Outputs) -> None:
        stamp_ns, size = fused.stamp_ns, fused.image_size
        camera, fix = self._camera.geometry(inputs, size), inputs.get(topics.FIX)
        if fix is not None and stamp_ns - fix.stamp_ns > CLOCK_FAULT_NS:
            fix = None
        found = inputs.get(topics.DETECTIONS)
        tracks: Tracks | None = None
        if found is not None and found is not self._used and found.image_size == size:
            if self._used is None and camera.intrinsics is None:
                logger.warning(
                    "the primary camera has no intrinsics, so tracks are 2D only; give the rig its "
                    "`camera_info` file, or its `focal_length_mm` and `sensor_width_mm`"
                )
            self._used = found
            odometry, frame = inputs.odometry_at(found.stamp_ns), inputs.get(self._picture)
            detailed = found.with_details(inputs.get(topics.DETAILS))
            tracks = self._tracker.update(detailed, camera, odometry, fix, frame)
            self.ids.next = self._tracker.next_id
        if tracks is None or tracks.stamp_ns != stamp_ns:
            tracks = self._tracker.predict(stamp_ns, camera, inputs.odometry_at(stamp_ns), fix)
        blind = found is None or found.blind or stamp_ns - found.stamp_ns > MAX_DETECTIONS_AGE_NS
        outputs.put(topics.TRACKS, replace(tracks, live_cues=fused.live_cues, blind=blind))
