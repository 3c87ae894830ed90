"""The tracker, for a camera that may be on its side or upside down."""

from dataclasses import replace

from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.geometry.upright import Upright
from polar_vehicle_detection.stamped import Detections, Fix, Frame, Odometry
from polar_vehicle_detection.tracking.result import TrackerResult
from polar_vehicle_detection.tracking.tracker import Tracker


class AnyWayUpTracker(Tracker):
    """Boxes come and go in the camera's own pixels. A result's `camera` is the upright one."""

    _upright = Upright((1, 1), (1, 1), 0)

    def update(
        self,
        detections: Detections,
        camera: Camera,
        odometry: Odometry | None = None,
        fix: Fix | None = None,
        frame: Frame | None = None,
    ) -> TrackerResult:
        if size := detections.image_size or (camera.intrinsics and camera.intrinsics.size):
            self._upright = Upright.of(camera, size)
        upright = self._upright
        found, frame = upright.detections(detections), frame and upright.frame(frame)
        return self._back(super().update(found, upright.camera(camera), odometry, fix, frame))

    def predict(
        self,
        stamp_ns: int,
        camera: Camera,
        odometry: Odometry | None = None,
        fix: Fix | None = None,
    ) -> TrackerResult:
        return self._back(super().predict(stamp_ns, self._upright.camera(camera), odometry, fix))

    def _back(self, result: TrackerResult) -> TrackerResult:
        if self._upright.is_identity:
            return result
        back = self._upright.track_back
        history = tuple((stamp_ns, back(track)) for stamp_ns, track in result.history)
        return replace(result, tracks=tuple(map(back, result.tracks)), history=history)
