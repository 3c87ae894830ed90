"""Decoders of standard ROS messages. They take rclpy's and rosbags' alike, and import neither."""

import re
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.io.calibration.lens import make_intrinsics
from polar_vehicle_detection.io.frames.images import checked_pixels, decode_image
from polar_vehicle_detection.io.limits import check_frame_size
from polar_vehicle_detection.stamped import NS_PER_S, Fix, Frame, Odometry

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
    return int(message.header.stamp.sec) * NS_PER_S + int(message.header.stamp.nanosec)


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
    return Frame(stamp_of(image), pixels)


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
    return Frame(stamp_of(image), pixels)


def decode_camera_info(info: Any, topic: str) -> Calibration:
    """Return the lens of the published image: the calibrated one, cut to the ROI, then binned."""
    matrix, distortion = (info.k, info.d) if hasattr(info, "k") else (info.K, info.D)
    try:
        lens = make_intrinsics(None, matrix, info.distortion_model, distortion)
    except InputError as error:
        raise InputError(f"{topic}: {error}") from None
    if lens is not None:
        roi = info.roi
        across, down = max(int(info.binning_x), 1), max(int(info.binning_y), 1)
        size = (int(roi.width or info.width) // across, int(roi.height or info.height) // down)
        # As image_geometry does, so that all nodes agree; binned centres lie under 0.5 px from it.
        lens = replace(
            lens,
            size=size if all(size) else None,
            fx=lens.fx / across,
            fy=lens.fy / down,
            cx=(lens.cx - int(roi.x_offset)) / across,
            cy=(lens.cy - int(roi.y_offset)) / down,
        )
    return Calibration(stamp_of(info), lens)


def decode_odometry(odometry: Any, topic: str) -> Odometry:
    place, twist = odometry.pose.pose, odometry.twist.twist
    vectors = np.array([[v.x, v.y, v.z] for v in (place.position, twist.linear, twist.angular)])
    turn = np.array([getattr(place.orientation, axis) for axis in "xyzw"])
    if not (np.isfinite(vectors).all() and np.isfinite(turn).all() and np.linalg.norm(turn) > 1e-6):
        raise InputError(f"{topic}: odometry that is not finite, or has a zero quaternion")
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(turn).as_matrix(), vectors[0]
    return Odometry(stamp_of(odometry), pose, vectors[1], vectors[2])


def decode_fix(fix: Any, topic: str) -> Fix | None:
    """Return None while the receiver has no fix. An unknown (NaN) altitude becomes 0."""
    if fix.status.status < 0 or not np.isfinite([fix.latitude, fix.longitude]).all():
        return None
    if abs(fix.latitude) > 90 or abs(fix.longitude) > 360:
        raise InputError(f"{topic}: ({fix.latitude}, {fix.longitude}) is not a place in degrees")
    altitude_m = float(fix.altitude) if np.isfinite(fix.altitude) else 0.0
    return Fix(stamp_of(fix), float(fix.latitude), float(fix.longitude), altitude_m)


IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, ODOMETRY = "sensor_msgs/msg/CameraInfo", "nav_msgs/msg/Odometry"
FIX = "sensor_msgs/msg/NavSatFix"
IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE)
DECODERS = {
    IMAGE: decode_image_message,
    COMPRESSED_IMAGE: decode_compressed_image,
    CAMERA_INFO: decode_camera_info,
    ODOMETRY: decode_odometry,
    FIX: decode_fix,
}
