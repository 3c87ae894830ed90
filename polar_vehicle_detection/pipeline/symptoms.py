"""Signs that a camera's frames can be read, but are not what the rig says they are."""

from collections import deque
from itertools import permutations

import numpy as np

from polar_vehicle_detection.geometry.framing import Framing
from polar_vehicle_detection.pipeline.rig.cameras import CameraSettings, load_polarimeter
from polar_vehicle_detection.polarimetry import inspection
from polar_vehicle_detection.polarimetry.layout import ANGLES_DEG
from polar_vehicle_detection.stamped import NS_PER_S, Frame

INSPECTIONS_TO_AGREE = 3  # so that one freak frame raises no warning
INSPECTION_INTERVAL_NS = 2 * NS_PER_S  # an inspection takes too long for every frame
# A codec's tint is weaker than this, and a logo is smaller.
MIN_CHROMA, MIN_COLOURED_SHARE = 0.1, 0.4
# Within these angles of the mount, the bottom of the picture is level road seen at a slant.
MAX_ROLL_DEG, PITCHES_DEG = 10.0, (-5.0, 45.0)
# A wrong layout turns the road's angle by 45 or 90 degrees.
ROAD_TOLERANCE_DEG = 22.5

PALETTE = (
    "the frames are in false colour, which has lost much of their depth; "
    "set the camera to raw or white-hot grey output"
)
COLOURED = "the frames are in colour, so they are not a raw mosaic; read the camera's raw output"
COMPRESSED = (
    "the mosaic has been through lossy compression, which spoils its polarisation; "
    "use raw frames or PNG"
)
RESIZED = "the mosaic has been resized, which spoils its polarisation; use the sensor's own pixels"
MISPAIRED = "the frames do not fit the `layout`: it has the wrong analysers at right angles"
ROAD = (
    "the road is not polarised upright, as its emission is, so the `layout` is wrong, or the "
    "picture is turned, or it is not long-wave infrared"
)


class SymptomWatch:
    """Inspects one camera's first frames, and then one now and again. Several must agree."""

    def __init__(self, camera: CameraSettings) -> None:
        self._camera = camera
        self._is_mosaic = camera.kind == "polarimeter" and camera.format == "mosaic"
        self._layout = load_polarimeter(camera)[0] if self._is_mosaic else None
        # Only a mount says that the bottom of the picture is road.
        roll_deg, pitch_deg, _ = camera.mount.rpy_deg if camera.mount else (90, 0, 0)
        self._sees_road = abs(roll_deg) < MAX_ROLL_DEG and (
            PITCHES_DEG[0] < pitch_deg < PITCHES_DEG[1]
        )
        self._latest: deque[str] = deque(maxlen=INSPECTIONS_TO_AGREE)
        self._inspected_ns = 0
        self.symptom = ""
        self.road_fits = False

    @property
    def suspicion(self) -> str:
        """The symptom, or until enough frames have been inspected, what all of those show."""
        agree = len(set(self._latest)) == 1
        return self._latest[0] if agree else self.symptom

    def watch(self, frame: Frame, as_sent: np.ndarray) -> None:
        """`frame` is the admitted one, which has lost its colour."""
        is_due = abs(frame.stamp_ns - self._inspected_ns) >= INSPECTION_INTERVAL_NS
        if is_due or len(self._latest) < INSPECTIONS_TO_AGREE:
            self._inspected_ns = frame.stamp_ns
            self._latest.append(self.inspect(frame.pixels, as_sent))
            if self._latest.count(self._latest[0]) == INSPECTIONS_TO_AGREE:
                self.symptom = self._latest[0]

    def inspect(self, pixels: np.ndarray, as_sent: np.ndarray) -> str:
        if (self._is_mosaic or self._camera.kind == "thermal") and _is_coloured(as_sent):
            return COLOURED if self._is_mosaic else PALETTE
        if self._layout is None or min(pixels.shape) < inspection.MIN_SIDE_PX:
            return ""
        if inspection.is_resized(pixels):
            return RESIZED
        if inspection.is_compressed(pixels):
            return COMPRESSED
        if self.road_fits:  # A lorry that fills the view later does not change the layout.
            return ""
        carriers = inspection.Carriers(pixels)
        if carriers.contradict(self._layout):
            return MISPAIRED + self._advice(pixels)
        if self._sees_road and (angle_deg := carriers.road_angle_deg(self._layout)) is not None:
            self.road_fits = _is_upright(angle_deg)
            return "" if self.road_fits else ROAD + self._advice(pixels)
        return ""

    def _advice(self, pixels: np.ndarray) -> str:
        # These would be layouts of the frames, not of the sensor, if the driver turns them.
        is_turned = self._camera.framing != Framing()
        fitting = layouts_that_fit(pixels) if self._sees_road and not is_turned else ""
        return fitting and f"; the road fits {fitting}"


def layouts_that_fit(mosaic: np.ndarray) -> str:
    """Take the picture's bottom for a road, which cannot tell a layout from its mirror image."""
    carriers = inspection.Carriers(mosaic)
    return " or ".join(
        str(list(layout))
        for layout in permutations(ANGLES_DEG)
        if not carriers.contradict(layout) and _is_upright(carriers.road_angle_deg(layout) or 0)
    )


def _is_upright(angle_deg: float) -> bool:
    return abs(angle_deg) > 90 - ROAD_TOLERANCE_DEG


def _is_coloured(pixels: np.ndarray) -> bool:
    if pixels.ndim < 3:
        return False
    sample = pixels[::8, ::8, :3].astype(np.float32)
    chroma = np.ptp(sample, axis=2)
    return bool(np.mean(chroma > MIN_CHROMA * sample.max()) > MIN_COLOURED_SHARE)
