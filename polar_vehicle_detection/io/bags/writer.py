"""Write stamped data to an MCAP bag that carries its own message definitions."""

from pathlib import Path
from typing import Any, Final

import cv2
import numpy as np
from rosbags.interfaces import (
    Connection,
    Nodetype,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from polar_vehicle_detection.io.messages.decoding import COMPRESSED_IMAGE
from polar_vehicle_detection.io.messages.encoding import (
    Fields,
    Picture,
    header_fields,
    message_fields,
    message_type,
)
from polar_vehicle_detection.resources import MESSAGES, PACKAGE
from polar_vehicle_detection.stamped import Frame

# Humble cannot read the QoS of version 9.
BAG_VERSION: Final = 8
NO_LIMIT = QosTime(0, 0)
LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    NO_LIMIT,
    NO_LIMIT,
    QosLiveliness.AUTOMATIC,
    NO_LIMIT,
    False,
)
JPEG_QUALITY = 85
EMPTY_VALUES = {"string": "", "bool": False}


class BagWriter:
    """A context manager for a new bag folder."""

    def __init__(self, folder: Path) -> None:
        self._types = get_typestore(Stores.ROS2_JAZZY)
        for path in MESSAGES.glob("*.msg"):
            self._types.register(get_types_from_msg(path.read_text(), f"{PACKAGE}/msg/{path.stem}"))
        self._writer = Writer(folder, version=BAG_VERSION, storage_plugin=StoragePlugin.MCAP)
        self._connections: dict[str, Connection] = {}

    def __enter__(self) -> "BagWriter":
        self._writer.open()
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()

    def write(self, topic: str, item: Any, frame_id: str, log_ns: int | None = None) -> None:
        """The time of recording, `log_ns`, is the item's stamp unless given."""
        log_ns = max(int(item.stamp_ns), 0) if log_ns is None else log_ns
        self._write(topic, message_type(type(item)), message_fields(item, frame_id), log_ns)

    def write_jpeg(self, topic: str, frame: Frame, frame_id: str) -> None:
        jpeg = cv2.imencode(".jpg", frame.pixels, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]
        header = header_fields(frame.stamp_ns, frame_id)
        fields = {"header": header, "format": "bgr8; jpeg compressed bgr8", "data": jpeg.ravel()}
        self._write(topic, COMPRESSED_IMAGE, fields, max(frame.stamp_ns, 0))

    def _write(self, topic: str, name: str, fields: Fields | Picture, log_ns: int) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                "/" + topic.lstrip("/"),
                name,
                typestore=self._types,
                offered_qos_profiles=[LATCHED] if topic.endswith("tf_static") else [],
            )
        content = self._types.serialize_cdr(self._build(name, fields), name)
        self._writer.write(self._connections[topic], log_ns, content)

    def _build(self, name: str, fields: Fields | Picture) -> Any:
        if isinstance(fields, Picture):
            pixels = np.ascontiguousarray(fields.pixels)
            fields = {
                "header": fields.header,
                "height": pixels.shape[0],
                "width": pixels.shape[1],
                "encoding": fields.encoding,
                "step": pixels.strides[0],
                "data": pixels.reshape(-1).view(np.uint8),
            }
        members = self._types.fielddefs[name][1]
        return self._types.types[name](*(self._value(of, fields.get(key)) for key, of in members))

    def _value(self, definition: Any, value: Any) -> Any:
        """rosbags has no defaults, and wants numbers in arrays."""
        node, detail = definition
        if node == Nodetype.NAME:
            return self._build(detail, value or {})
        if node == Nodetype.BASE:
            return EMPTY_VALUES.get(detail[0], 0) if value is None else value
        element, length = detail
        if value is None:
            value = [0] * length if node == Nodetype.ARRAY else []
        if element[0] == Nodetype.BASE and element[1][0] != "string":
            return np.asarray(value, element[1][0])
        return [self._value(element, member) for member in value]
