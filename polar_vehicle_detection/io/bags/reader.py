"""Frames, calibrations, odometry and fixes from ROS 1 and ROS 2 bags, without ROS."""

import heapq
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from natsort import natsorted
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.io import BAG_SUFFIXES
from polar_vehicle_detection.io.bags.files import BagFile
from polar_vehicle_detection.io.bags.salvage import Message
from polar_vehicle_detection.io.frames.unreadable import BadFrames
from polar_vehicle_detection.io.messages.decoding import DECODERS, IMAGE_TYPES, TF, stamp_of
from polar_vehicle_detection.io.tables.cells import seconds_text
from polar_vehicle_detection.stamped import Fix, Frame, Odometry, Transforms

logger = logging.getLogger(__name__)

Item = Frame | Calibration | Odometry | Fix | Transforms


class Topic(NamedTuple):
    type: str  # as ROS 2 spells it, such as sensor_msgs/msg/Image
    count: int  # type: ignore[assignment]


def is_bag(path: Path) -> bool:
    return bool(_bag_files(Path(path)))


class BagReader:
    """A bag file, or a folder of them. metadata.yaml is not needed, as a crash leaves none."""

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        paths = _bag_files(self.path)
        if not paths:
            raise InputError(f"{path} is not a bag ({', '.join(BAG_SUFFIXES[:4])} or their folder)")
        self._files, errors = [], []
        for part in paths:
            if part.suffix == ".zstd" and part.with_suffix("") in paths:
                continue  # `ros2 bag play` leaves the unpacked file beside it
            try:
                self._files.append(BagFile(part))
            except InputError as error:
                errors.append(error)
        if not self._files:
            raise errors[0]
        for failure in errors:
            logger.warning("%s; reading the bag's other files", failure)
        self.topics: dict[str, Topic] = {}
        for file in self._files:
            for (name, kind), count in sorted(file.counts.items()):
                earlier = self.topics[name].count if name in self.topics else 0
                self.topics[name] = Topic(_ros2_name(kind), earlier + count)

    def items(self, topics: Iterable[str]) -> Iterator[tuple[str, Item]]:
        """Yield the items of those `topics` that the bag has, in recorded order.

        Each has its header's stamp, or the log time where that is zero. A bad image is a Frame
        with (0, 0) pixels; other bad messages are left out. Both are logged.
        """
        wanted = self.topics.keys() & set(topics)
        for name in wanted:
            if self.topics[name].type not in DECODERS:
                raise InputError(
                    f"{self.path}: {name} holds {self.topics[name].type}, "
                    f"not one of {', '.join(DECODERS)}"
                )
        clock_offsets_ns: dict[str, int] = {}
        with BadFrames(self.path) as bad:
            for message in self._messages(wanted):
                topic, kind = message.topic, self.topics[message.topic].type
                # Where even the header is lost, the topic's earlier stamps give its clock.
                stamp_ns = message.log_ns + clock_offsets_ns.get(topic, 0)
                try:
                    decoded = _deserialize(message, kind)
                    stamp_ns = stamp_of(decoded) or message.log_ns
                    clock_offsets_ns[topic] = stamp_ns - message.log_ns
                    item: Any = DECODERS[kind](decoded, topic)
                except InputError as error:
                    reason = f"{error} (at {seconds_text(stamp_ns)} s)"
                    if kind in IMAGE_TYPES:
                        yield topic, bad.frame(stamp_ns, reason)
                    else:
                        bad.note(reason)
                    continue
                if item is not None:
                    item = replace(item, stamp_ns=stamp_ns)
                    yield topic, bad.good(item) if kind in IMAGE_TYPES else item

    def _messages(self, topics: set[str]) -> Iterator[Message]:
        streams = [file.messages(topics) for file in self._files]
        # ROS 2's files follow one another; ROS 1's may each hold a topic of the same drive.
        if self._files[0].path.suffix.lower() == ".bag":
            return iter(heapq.merge(*streams, key=lambda message: message.log_ns))
        return chain(*streams)


def _bag_files(path: Path) -> list[Path]:
    if path.name == "metadata.yaml":
        path = path.parent
    if not path.is_dir():
        return [path] if path.name.lower().endswith(BAG_SUFFIXES) and path.exists() else []
    return natsorted(
        part
        for part in path.iterdir()
        if part.name.lower().endswith(BAG_SUFFIXES) and part.name[0] != "." and part.is_file()
    )


def _ros2_name(kind: str) -> str:
    name = kind.replace("/", "/msg/") if kind.count("/") == 1 else kind
    return TF if name == "tf/msg/tfMessage" else name


@cache
def _typestore(encoding: str) -> Typestore:
    """These messages are the same in every release, so a bag's own schemas are not needed."""
    if encoding != "ros1":
        return get_typestore(Stores.ROS2_JAZZY)
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return store


def _deserialize(message: Message, kind: str) -> Any:
    content, store = message.content, _typestore(message.encoding)
    with suppress(Exception):  # damaged bytes raise errors of every kind
        if message.encoding == "ros1":
            return store.deserialize_ros1(content, kind)
        if content.startswith(zstandard.FRAME_HEADER):  # --compression-mode message
            content = zstandard.decompress(content)
        return store.deserialize_cdr(content, kind)
    raise InputError(f"{message.topic}: a damaged message, or not {kind} in CDR or ROS 1 encoding")
