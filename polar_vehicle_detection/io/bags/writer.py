"""Write stamped data to an MCAP bag that carries its own message definitions."""

from pathlib import Path
from typing import Any, Final

import numpy as np
from rosbags.interfaces import Connection, Nodetype
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from polar_vehicle_detection.io.messages.encoding import (
    Fields,
    Picture,
    message_fields,
    message_type,
)
from polar_vehicle_detection.resources import MESSAGES, PACKAGE

# The newest metadata version that Jazzy's rosbag2 writes.
BAG_VERSION: Final = 9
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
        name = message_type(type(item))
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                "/" + topic.lstrip("/"), name, typestore=self._types
            )
        message = self._build(name, message_fields(item, frame_id))
        self._writer.write(
            self._connections[topic], log_ns, self._types.serialize_cdr(message, name)
        )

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
