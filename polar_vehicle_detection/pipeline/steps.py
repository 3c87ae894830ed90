"""Each stage's wiring: which topics it reads and writes, and how it is called with them.

A step is built anew whenever time runs backwards or the frame size changes.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from polar_vehicle_detection.display.stage import Display
from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.geometry.registration.homography import register
from polar_vehicle_detection.hypotheses.fusion.stage import Fusion
from polar_vehicle_detection.hypotheses.regions import without
from polar_vehicle_detection.io.calibration.registration import read_registration
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.cues import Cue, cue_traits
from polar_vehicle_detection.pipeline.pairing import CLOCK_FAULT_NS
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.rig.cameras import (
    camera_for_frame,
    load_camera,
    load_ignored,
    load_polarimeter,
)
from polar_vehicle_detection.polarimetry import pictures
from polar_vehicle_detection.polarimetry.stage import StokesStage
from polar_vehicle_detection.recognition.stage import Recognition
from polar_vehicle_detection.stamped import (
    NS_PER_S,
    Detections,
    Frame,
    Hypothesis,
    Odometry,
    StokesFrame,
    Tracks,
)
from polar_vehicle_detection.tracking.tracker import Tracker, compile_kernels

logger = logging.getLogger(__name__)

MAX_ODOMETRY_AGE_NS = NS_PER_S // 2
MAX_DETECTIONS_AGE_NS = NS_PER_S

Companions = Mapping[str, Any]
# An output may be a function, which is called only if someone reads its topic.
Outputs = Mapping[str, Any]


def frame_size(item: Any) -> tuple[int, int] | None:
    if isinstance(item, StokesFrame):
        return item.i.shape[1], item.i.shape[0]
    return item.size if isinstance(item, Frame) else getattr(item, "image_size", None)


def _odometry(companions: Companions, stamp_ns: int) -> Odometry | None:
    odometry: Odometry | None = companions.get(topics.ODOMETRY)
    if odometry is None or abs(stamp_ns - odometry.stamp_ns) > MAX_ODOMETRY_AGE_NS:
        return None
    return odometry.at(stamp_ns)


class View:
    """One camera's geometry and mask, as the rig's files and its CameraInfo give them."""

    def __init__(self, rig: Rig, name: str) -> None:
        self._settings, self._info_topic = rig.cameras[name], topics.camera_info(name)
        self._from_files = self._camera = load_camera(self._settings)
        self.ignored = cache(partial(load_ignored, self._settings))

    def camera(self, companions: Companions, size: tuple[int, int]) -> Camera:
        calibration = companions.get(self._info_topic)
        camera = camera_for_frame(self._settings, self._from_files, calibration, size)
        # The same object keeps its cached pose.
        if camera != self._camera:
            self._camera = camera
        return self._camera


class StokesStep:
    def __init__(self, rig: Rig, camera: str) -> None:
        settings = rig.cameras[camera]
        self._stage = StokesStage(rig.stokes, *load_polarimeter(settings), settings.format)
        self._camera = camera

    def __call__(self, frame: Frame, _: Companions) -> Outputs:
        if frame.fault:
            zero = np.zeros(frame.size[::-1], np.float32)
            stokes = StokesFrame(frame.stamp_ns, zero, zero, zero, zero > 0, zero[:1, :1])
        else:
            stokes = self._stage.process(frame)

        def picture(draw: Callable[[StokesFrame], np.ndarray]) -> Callable[[], Frame]:
            return lambda: Frame(frame.stamp_ns, draw(stokes))

        draws = (lambda s: s.i, pictures.dolp, pictures.aolp, pictures.false_color)
        return {topics.stokes(self._camera): stokes} | {
            f"{self._camera}/{name}": picture(draw)
            for name, draw in zip(topics.STOKES_PICTURES, draws, strict=True)
        }


class CueStep:
    def __init__(self, rig: Rig, cue: Cue, camera: str) -> None:
        self._cue, self._view = cue, View(rig, camera)
        self._stage = cue.build(getattr(rig, cue.stage))

    def __call__(self, item: Frame | StokesFrame, companions: Companions) -> Outputs:
        size = frame_size(item)
        assert size is not None
        known = {
            "camera": self._view.camera(companions, size),
            "odometry": _odometry(companions, item.stamp_ns),
        }
        fault = item.fault if isinstance(item, Frame) else "no valid pixel" * (not item.valid.any())
        if fault:
            found = Hypothesis.blind(item.stamp_ns, self._cue.name, size, fault)
        else:
            found = self._stage.process(item, *(known[name] for name in self._cue.takes))
        ignored = self._view.ignored(size)
        if ignored is not None and found.alive:
            found = without(found, ignored)
        return {topics.hypotheses(self._cue.name): found}


class FusionStep:
    def __init__(self, rig: Rig, cue_cameras: Mapping[str, str]) -> None:
        self._rig, self._cue_cameras = rig, cue_cameras
        self._views = {name: View(rig, name) for name in rig.cameras}
        self._stage = Fusion(rig.fusion, cue_traits())
        self._registration = lru_cache(len(rig.cameras))(self._register)

    def __call__(self, frame: Frame, companions: Companions) -> Outputs:
        primary = self._views[self._rig.primary].camera(companions, frame.size)
        cues = []
        for cue, name in self._cue_cameras.items():
            found: Hypothesis | None = companions[topics.hypotheses(cue)]
            if found is not None and name == self._rig.primary:
                cues.append((found, None))
            elif found is not None:
                source = self._views[name].camera(companions, found.image_size)
                onto = self._registration(name, source, found.image_size, primary, frame.size)
                cues.append((found, onto))
        return {topics.FUSED: self._stage.process(frame.stamp_ns, frame.size, cues)}

    def _register(
        self,
        name: str,
        source: Camera,
        source_size: tuple[int, int],
        primary: Camera,
        primary_size: tuple[int, int],
    ) -> Any:
        path = self._rig.cameras[name].registration
        homography = read_registration(path, source_size, primary_size) if path else None
        return register(source, source_size, primary, primary_size, homography)


class RecognitionStep:
    def __init__(self, rig: Rig) -> None:
        self._stage = Recognition(
            rig.recognition, cue_traits(), rig.cameras[rig.primary].kind == "polarimeter"
        )
        self._view, self._stokes_topic = View(rig, rig.primary), topics.stokes(rig.primary)

    def __call__(self, frame: Frame, companions: Companions) -> Outputs:
        fused, stokes = (
            item if item is not None and item.stamp_ns == frame.stamp_ns else None
            for item in (companions[topics.FUSED], companions.get(self._stokes_topic))
        )
        ignored = self._view.ignored(frame.size)
        return {topics.DETECTIONS: self._stage.process(frame, fused, ignored, stokes)}


@dataclass
class TrackIds:
    """Outlives the steps, so that no two vehicles of a run share an id."""

    next: int = 1


class TrackerStep:
    """Runs at the camera's rate. Detections may be of an earlier frame, from a slower stage."""

    def __init__(self, rig: Rig, ids: TrackIds) -> None:
        compile_kernels()
        self._tracker, self._ids = Tracker(rig.tracker, rig.platform == "static", ids.next), ids
        self._view = View(rig, rig.primary)
        self._picture_topic = topics.picture(rig, rig.primary)
        self._used: Detections | None = None

    def __call__(self, fused: Hypothesis, companions: Companions) -> Outputs:
        camera, fix = self._view.camera(companions, fused.image_size), companions[topics.FIX]
        if fix is not None and fused.stamp_ns - fix.stamp_ns > CLOCK_FAULT_NS:
            fix = None
        found: Detections | None = companions[topics.DETECTIONS]
        tracks = None
        if found is not None and found is not self._used and found.image_size == fused.image_size:
            if self._used is None and camera.intrinsics is None:
                logger.warning(
                    "the primary camera has no intrinsics, so tracks are 2D only; give the rig its "
                    "`camera_info` file, or its `focal_length_mm` and `sensor_width_mm`"
                )
            self._used = found
            odometry = _odometry(companions, found.stamp_ns)
            frame = companions.get(self._picture_topic)
            tracks = self._tracker.update(found, camera, odometry, fix, frame)
            self._ids.next = self._tracker.next_id
        if tracks is None or tracks.stamp_ns != fused.stamp_ns:
            odometry = _odometry(companions, fused.stamp_ns)
            tracks = self._tracker.predict(fused.stamp_ns, camera, odometry, fix)
        blind = (
            found is None or found.blind or fused.stamp_ns - found.stamp_ns > MAX_DETECTIONS_AGE_NS
        )
        return {topics.TRACKS: replace(tracks, live_cues=fused.live_cues, blind=blind)}


class DisplayStep:
    def __init__(self, rig: Rig) -> None:
        self._stage, self._view = Display(rig.display), View(rig, rig.primary)
        self._picture_topic = topics.picture(rig, rig.primary)

    def __call__(self, tracks: Tracks, companions: Companions) -> Outputs:
        self._stage.update(tracks, _odometry(companions, tracks.stamp_ns))
        outputs: dict[str, Any] = {topics.MARKERS: partial(self._stage.markers, tracks)}
        if frame := companions[self._picture_topic]:
            with_plan = self._view.camera(companions, frame.size).intrinsics is not None
            outputs[topics.OVERLAY] = partial(self._stage.overlay, tracks, frame, with_plan)
        return outputs
