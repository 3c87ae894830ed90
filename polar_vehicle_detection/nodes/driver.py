"""The node that publishes a live camera's frames."""

import threading

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.nodes.diagnostics import Health, Verdict, report_regularly
from polar_vehicle_detection.nodes.rig_node import RigNode
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.driver import Driver


class DriverNode(RigNode):
    def __init__(self, name: str, finished: threading.Event) -> None:
        super().__init__(name, finished)
        camera = self.fixed_parameter("camera", self.rig.primary, "Which of the rig's cameras.")
        if camera not in self.rig.cameras or self.rig.cameras[camera].driver is None:
            raise InputError(f"the rig has no camera `{camera}` with a `driver` section")
        self._driver = Driver(self.rig.cameras[camera], self.rig.silence_s)
        self._images = self.writer(topics.raw(camera))
        self._lenses = self.writer(topics.camera_info(camera))
        self._frame_id = self.rig.optical_frame(camera)
        self._health = Health(self, "driver", self._verdict, self._driver.settings.device)
        report_regularly(self, [self._health])
        self.work_beside(self._publish)

    def _publish(self) -> None:
        for frame in self._driver.frames(self.finished):
            self._lenses.write(Calibration(frame.stamp_ns, self._driver.lens), self._frame_id)
            self._images.write(frame, self._frame_id)
            self._health.count(frame.stamp_ns)

    def _verdict(self) -> Verdict:
        driver = self._driver
        newly_lost = self._health.newly_dropped(driver.lost)
        warnings = [f"{newly_lost} frames were lost"] if newly_lost else []
        if not (driver.connections or driver.fault):
            warnings.append("connecting")
        values = {"connections": driver.connections, "pixel_format": driver.pixel_format}
        return Verdict([driver.fault], warnings, driver.lost, values)
