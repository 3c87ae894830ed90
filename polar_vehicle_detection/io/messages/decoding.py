"""Decoders of standard ROS messages. They take rclpy's and rosbags' alike, and import neither."""

import re
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.io.calibration.lens import make_intrinsics, rectified_lens
from polar_vehicle_detection.io.frames.images import checked_pixels, decode_image
from polar_vehicle_detection.io.limits import check_frame_size
from polar_vehicle_detection.stamped import NS_PER_S, Fix, Frame, Link, Odometry, Transforms

# OpenCV names a Bayer pattern by its second row's second and third pixels, ROS by its first cell.
BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
OPENCV_DEPTHS = {"8U": "u1", "8S": "i1", "16U": "u2", "16S": "i2", "32S": "i4"}
OPENCV_DEPTHS |= {"32F": "f4", "64F": "f8"}
# Each encoding's sample type, channel count and conversion to BGR.
ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **{
        f"{name}{bits}": (sample, channels, conversion)
        for bits, sample in ((8, "u1"), (16, "u2"))
        for name, channels, conversion in (
            ("mono", 1, None),
            ("bgr", 3, None),
            ("rgb", 3, cv2.COLOR_RGB2BGR),
            ("bgra", 4, cv2.COLOR_BGRA2BGR),
            ("rgba", 4, cv2.COLOR_RGBA2BGR),
            *((f"bayer_{pattern}", 1, code) for pattern, code in BAYER.items()),
        )
    },
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2BGR_YUY2)),
    **{
        f"{depth}C{channels}": (sample, channels, None)
        for depth, sample in OPENCV_DEPTHS.items()
        for channels in (1, 3, 4)
    },
}
DEEP_GREY = ("mono16", "16UC1")
# A thermal scene spans a few per cent of 16 bits. A camera that fills them keeps far more levels.
MIN_GREY_LEVELS = 64
ACCEPTED = (
    "mono8, mono16, bgr8, rgb8, bgra8, rgba8 and their 16-bit forms, bayer_*, yuv422, yuv422_yuy2, "
    "and 8UC1, 16UC1, 16SC1, 32FC1 and the like with 1, 3 or 4 channels"
)


def stamp_of(message: Any) -> int:
    if hasattr(message, "transforms"):
        return max(map(stamp_of, message.transforms), default=0)
    return int(message.header.stamp.sec) * NS_PER_S + int(message.header.stamp.nanosec)


def frame_of(message: Any) -> str:
    """ROS 1 allowed a leading slash, which TF ignores."""
    return str(message.header.frame_id).lstrip("/")


def packed_rows(image: Any, topic: str) -> np.ndarray:
    """Check an Image, and return its (height, bytes) rows without padding, in its own byte order.

    Rows that are already packed are not copied.
    """
    if image.encoding not in ENCODINGS:
        raise InputError(f"{topic}: the encoding {image.encoding!r} is not one of {ACCEPTED}")
    sample, channels, _ = ENCODINGS[image.encoding]
    width, height, step = int(image.width), int(image.height), int(image.step)
    try:
        check_frame_size(width, height)
    except InputError as error:
        raise InputError(f"{topic}: {error}") from None
    row_bytes = width * channels * np.dtype(sample).itemsize
    content = np.frombuffer(image.data, np.uint8)
    described = f"{topic}: a {width}x{height} {image.encoding} image"
    if step < row_bytes:
        raise InputError(f"{described} needs a step of at least {row_bytes}, but has {step}")
    if len(content) != step * height:
        raise InputError(
            f"{described} with step {step} needs {step * height} bytes, but has {len(content)}"
        )
    return np.ascontiguousarray(content.reshape(height, step)[:, :row_bytes])


def frame_pixels(stored: np.ndarray, encoding: str) -> np.ndarray:
    """Turn pixels as an encoding stores them (cv_bridge's passthrough) into a Frame's pixels."""
    conversion = ENCODINGS[encoding][2]
    if conversion is not None:
        try:
            stored = cv2.cvtColor(
                stored.astype(stored.dtype.newbyteorder("="), copy=False), conversion
            )
        except cv2.error:
            raise InputError(f"{encoding} cannot be {stored.shape[1]}x{stored.shape[0]}") from None
    return checked_pixels(stored)


def decode_image_message(image: Any, topic: str) -> Frame:
    rows = packed_rows(image, topic)
    sample, channels, _ = ENCODINGS[image.encoding]
    stored = rows.view((">" if image.is_bigendian else "<") + sample)
    pixels = frame_pixels(stored.reshape(len(rows), -1, channels), image.encoding)
    return Frame(stamp_of(image), pixels, frame_id=frame_of(image))


def decode_compressed_image(image: Any, topic: str) -> Frame:
    """Decode by content. `format` is free text, such as `jpg` or `rgb8; png compressed bgr8`."""
    try:
        pixels = decode_image(bytes(image.data))
    except InputError as error:
        raise InputError(f"{topic}: an image of format {image.format!r}: {error}") from None
    original, _, codec = image.format.partition(";")
    stored = re.search(r"compressed\s+(\w+)", codec)
    if original in DEEP_GREY and pixels.dtype == np.uint8:
        darkest, brightest = np.percentile(pixels[::4, ::4], (1, 99))
        if brightest - darkest < MIN_GREY_LEVELS:
            raise InputError(
                f"{topic}: JPEG has cut its 16 bits to 8 ({image.format}), which leaves "
                f"{brightest - darkest + 1:.0f} grey levels; set the camera's `topic` to the raw "
                "one, or compress it as PNG"
            )
    # image_transport stores a Bayer mosaic as it is, unless it names a grey encoding for it.
    is_mosaic = original.startswith("bayer_") and not (stored and stored[1].startswith("mono"))
    if pixels.ndim == 2 and is_mosaic and original in ENCODINGS:
        pixels = frame_pixels(pixels, original)
    elif pixels.ndim == 3 and stored and stored[1].startswith("rgb"):
        pixels = cv2.cvtColor(pixels[..., :3], cv2.COLOR_RGB2BGR)
    return Frame(stamp_of(image), pixels, frame_id=frame_of(image))


def decode_camera_info(info: Any, topic: str) -> Calibration:
    """Return the lens of the published image: the calibrated one, cut to the ROI, then binned."""
    k, d, p = (getattr(info, key if hasattr(info, key) else key.upper()) for key in "kdp")
    try:
        lens = make_intrinsics(None, k, info.distortion_model, d)
    except InputError as error:
        raise InputError(f"{topic}: {error}") from None
    if lens is None:
        return Calibration(stamp_of(info), None, frame_id=frame_of(info))
    roi = info.roi
    across, down = max(int(info.binning_x), 1), max(int(info.binning_y), 1)
    size = (int(roi.width or info.width) // across, int(roi.height or info.height) // down)
    # As image_geometry does, so that all nodes agree; binned centres lie under 0.5 px from it.
    raw, rectified = (
        replace(
            one,
            size=size if all(size) else None,
            fx=one.fx / across,
            fy=one.fy / down,
            cx=(one.cx - int(roi.x_offset)) / across,
            cy=(one.cy - int(roi.y_offset)) / down,
        )
        for one in (lens, rectified_lens(lens, p))
    )
    return Calibration(stamp_of(info), raw, rectified, frame_of(info))


def _vector(message: Any, axes: str = "xyz") -> np.ndarray:
    return np.array([getattr(message, axis) for axis in axes], float)


def _pose(place: Any, turn: Any) -> np.ndarray | None:
    """Return None unless it is finite. A quaternion that was left at zero is no turn."""
    pose, quaternion = np.eye(4), _vector(turn, "xyzw")
    pose[:3, 3] = _vector(place)
    if not (np.isfinite(pose).all() and np.isfinite(quaternion).all()):
        return None
    if np.linalg.norm(quaternion) > 1e-6:
        pose[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
    return pose


def decode_odometry(odometry: Any, topic: str) -> Odometry:
    """A half that holds NaN counts as empty, as some drivers mark it so."""
    place, twist = odometry.pose.pose, odometry.twist.twist
    pose = _pose(place.position, place.orientation)
    rates = np.array([_vector(twist.linear), _vector(twist.angular)])
    is_known = np.isfinite(rates).all(axis=1, keepdims=True)
    if pose is None and not is_known[0]:
        raise InputError(f"{topic}: odometry that is not finite")
    velocity_mps, turn_rate_radps = np.where(is_known, rates, 0)
    return Odometry(
        stamp_of(odometry),
        np.eye(4) if pose is None else pose,
        velocity_mps,
        turn_rate_radps,
        frame_of(odometry),
        odometry.child_frame_id.lstrip("/"),
    )


def decode_transforms(message: Any, _: str) -> Transforms:
    links = tuple(
        Link(frame_of(one), one.child_frame_id.lstrip("/"), pose)
        for one in message.transforms
        if (pose := _pose(one.transform.translation, one.transform.rotation)) is not None
    )
    return Transforms(stamp_of(message), links)


def decode_fix(fix: Any, topic: str) -> Fix | None:
    """Return None while the receiver has no fix. An unknown (NaN) altitude becomes 0."""
    if fix.status.status < 0 or not np.isfinite([fix.latitude, fix.longitude]).all():
        return None
    if abs(fix.latitude) > 90 or abs(fix.longitude) > 360:
        raise InputError(f"{topic}: ({fix.latitude}, {fix.longitude}) is not a place in degrees")
    altitude_m = float(fix.altitude) if np.isfinite(fix.altitude) else 0.0
    return Fix(stamp_of(fix), float(fix.latitude), float(fix.longitude), altitude_m, frame_of(fix))


IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, ODOMETRY = "sensor_msgs/msg/CameraInfo", "nav_msgs/msg/Odometry"
FIX, TF = "sensor_msgs/msg/NavSatFix", "tf2_msgs/msg/TFMessage"
IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE)
DECODERS = {
    IMAGE: decode_image_message,
    COMPRESSED_IMAGE: decode_compressed_image,
    CAMERA_INFO: decode_camera_info,
    ODOMETRY: decode_odometry,
    FIX: decode_fix,
    TF: decode_transforms,
}
