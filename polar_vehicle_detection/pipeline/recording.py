"""A recording as the rig's input topics, in the order of their stamps."""

import heapq
import logging
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.io.bags.reader import BagReader, is_bag
from polar_vehicle_detection.io.frames.times import NO_TIMES
from polar_vehicle_detection.io.messages.decoding import CAMERA_INFO, FIX, IMAGE_TYPES, ODOMETRY, TF
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.camera_files import (
    camera_messages,
    has_turned_lens,
    open_camera,
)
from polar_vehicle_detection.pipeline.pairing import CLOCK_FAULT_NS
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.rig.cameras import names_rectified
from polar_vehicle_detection.pipeline.robot import Robot
from polar_vehicle_detection.pipeline.topics import Message
from polar_vehicle_detection.stamped import NS_PER_S, RESTART_NS, Frame

logger = logging.getLogger(__name__)

# A bag holds messages as they arrived, which is within this many of their stamps' order.
REORDER_ITEMS = 32
MESSAGES_TO_NAME_FRAMES = 100  # by then each camera has sent a header, and TF its links


class Recording:
    """`sources` is one bag, or `CAMERA=PATH` for each camera (a bare path if there is one)."""

    def __init__(self, sources: Sequence[str], rig: Rig, as_stills: bool = False) -> None:
        self._rig = rig
        self._offsets_ns: dict[str, int] = {
            topic(name): round(camera.time_offset_s * NS_PER_S)
            for name, camera in rig.cameras.items()
            for topic in (topics.raw, topics.camera_info)
        }
        self._bag, self._frames = None, {}
        if len(sources) == 1 and is_bag(bag := Path(sources[0]).expanduser()):
            self._bag, self.paths = BagReader(bag), [bag]
            self._bag_topics = _match_topics(self._bag, rig)
            counts = {ours: self._bag.topics[its].count for its, ours in self._bag_topics.items()}
            self._rectified = {
                topics.camera_info(name)
                for its, ours in self._bag_topics.items()
                for name, camera in rig.cameras.items()
                if ours == topics.raw(name) and camera.rectified is None and names_rectified(its)
            }
        else:
            paths = _camera_paths(sources, rig)
            self.paths = list(paths.values())
            self._frames = {
                name: open_camera(path, rig.cameras[name], as_stills)
                for name, path in paths.items()
            }
            counts = {topics.raw(name): len(frames) for name, frames in self._frames.items()}
            turned = (n for n, one in self._frames.items() if has_turned_lens(rig.cameras[n], one))
            counts |= {topics.camera_info(name): 1 for name in turned}
        self.topics = tuple(counts)
        self.times_are_guessed = any(one.times_are_guessed for one in self._frames.values())
        if self.times_are_guessed and max(counts.values()) > 1 and not as_stills:
            logger.warning(NO_TIMES, title_of(sources))
        self.frame_count = counts[topics.raw(rig.primary)]

    def __iter__(self) -> Iterator[Message]:
        """Items keep their own stamps. Of those with one time, the primary frame comes last."""
        if self._bag is None:
            streams = [
                camera_messages(self._rig, name, frames) for name, frames in self._frames.items()
            ]
            return iter(heapq.merge(*streams, key=self._order))
        # Static links hold from the start, wherever they were recorded.
        static = [its for its, ours in self._bag_topics.items() if ours == topics.TF_STATIC]
        others = self._bag_topics.keys() - static
        return chain(self._read(self._bag, static), self._reordered(self._read(self._bag, others)))

    def _read(self, bag: BagReader, names: Collection[str]) -> Iterator[Message]:
        for name, item in bag.items(names) if names else ():
            topic = self._bag_topics[name]
            if isinstance(item, Calibration) and topic in self._rectified:
                item = item.as_rectified()
            yield topic, item

    def described_rig(self) -> Rig:
        """Return the rig with the mounts and frames that the start of a bag's TF gives."""
        robot = Robot(self._rig, quiet=True)
        if {topics.TF, topics.TF_STATIC} & set(self.topics):
            for message in islice(self, MESSAGES_TO_NAME_FRAMES):
                robot.admit(*message)
        return robot.rig

    def pictures(self) -> Iterator[Frame]:
        """Yield the primary camera's frames alone."""
        return (item for topic, item in self if topic == topics.raw(self._rig.primary))

    def time_ns(self, topic: str, item: Any) -> int:
        """Return an item's stamp on the rig's common clock."""
        return int(item.stamp_ns) + self._offsets_ns.get(topic, 0)

    def _order(self, message: Message) -> tuple[int, int]:
        topic = message[0]
        rank = topic.endswith(topics.raw("")) + (topic == topics.raw(self._rig.primary))
        return self.time_ns(*message), rank

    def _reordered(self, messages: Iterable[Message]) -> Iterator[Message]:
        held: list[tuple[tuple[int, int], int, Message]] = []
        # TF is sent far more often than frames are.
        depth, primary_ns = REORDER_ITEMS * (4 if topics.TF in self.topics else 1), None
        for number, (topic, item) in zip(count(), messages):
            time_ns, rank = self._order((topic, item))
            if topic == topics.raw(self._rig.primary):
                if primary_ns is not None and primary_ns - time_ns > RESTART_NS:
                    yield from (entry[-1] for entry in sorted(held))
                    held = []
                primary_ns = time_ns
            elif primary_ns is not None and abs(time_ns - primary_ns) > CLOCK_FAULT_NS:
                # A topic on another clock keeps its place, so that its offset can be measured.
                time_ns, rank = primary_ns + 1, 0
            heapq.heappush(held, ((time_ns, rank), number, (topic, item)))
            if len(held) > depth:
                yield heapq.heappop(held)[-1]
        yield from (entry[-1] for entry in sorted(held))


def title_of(sources: Sequence[str]) -> str:
    """Name a recording with its folder, as many are called just `bag` or `frames`."""
    return ", ".join("/".join(Path(source).parts[-2:]).lstrip("/") for source in sources)


def split_source(source: str) -> tuple[str, Path]:
    """Return the camera of `CAMERA=PATH`, which is empty for a bare path, and the path."""
    camera, equals, path = source.partition("=")
    if not equals or Path(source).expanduser().exists() or os.sep in camera:
        camera, path = "", source
    return camera, Path(path).expanduser()


def _camera_paths(sources: Sequence[str], rig: Rig) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    names = ", ".join(rig.cameras)
    for source in sources:
        name, path = split_source(source)
        if not name and len(rig.cameras) > 1 and path.exists():
            raise InputError(f"say which camera {source} is of, as CAMERA=PATH ({names})")
        name = name or rig.primary
        if name not in rig.cameras:
            raise InputError(f"the rig has no camera `{name}`, only {names}")
        if name in paths:
            raise InputError(f"two inputs are given for `{name}`; run one recording at a time")
        paths[name] = path
        if is_bag(path):
            raise InputError(f"give the bag {path} alone, and name its topics in the rig file")
    if rig.primary not in paths:
        raise InputError(f"no input is given for the primary camera; add {rig.primary}=PATH")
    for name in rig.cameras.keys() - paths.keys():
        logger.warning("no input is given for the camera `%s`, so its cues abstain", name)
    return paths


def _match_topics(bag: BagReader, rig: Rig) -> dict[str, str]:
    """Return the graph's topic for each of the bag's that the rig reads."""

    def held(*types: str) -> list[str]:
        return [name for name, topic in bag.topics.items() if topic.type in types and topic.count]

    def find(ros_name: str, *types: str) -> str | None:
        """A relative name is also found inside a namespace, if only one has it."""
        name = ros_name.lstrip("/")
        found = [its for its in held(*types) if its.lstrip("/") == name]
        if not found and not ros_name.startswith("/"):
            found = [its for its in held(*types) if its.endswith("/" + name)]
        return found[0] if len(found) == 1 else None

    images, matched = held(*IMAGE_TYPES), dict[str, str]()
    for name, camera in rig.cameras.items():
        wanted = camera.topic or topics.raw(name)
        image = find(wanted, *IMAGE_TYPES) or find(wanted + topics.COMPRESSED, *IMAGE_TYPES)
        if image is None and camera.topic is None and len(rig.cameras) == len(images) == 1:
            image = images[0]
        if image is None:
            fault = (
                f"{bag.path} has no images on {wanted}; set `cameras.{name}.topic`. "
                f"Its image topics are: {', '.join(images) or 'none'}"
            )
            if name == rig.primary:
                raise InputError(fault)
            logger.warning("%s", fault)
            continue
        matched[image] = topics.raw(name)
        if info := find(topics.info_beside(image), CAMERA_INFO):
            matched[info] = topics.camera_info(name)
    for topic, key, kind in (
        (topics.ODOMETRY, "odometry_topic", ODOMETRY),
        (topics.FIX, "fix_topic", FIX),
    ):
        only = held(kind)[0] if len(held(kind)) == 1 and key not in rig.model_fields_set else None
        if found := find(getattr(rig, key), kind) or only:
            matched[found] = topic
        elif others := held(kind):
            logger.warning(
                "%s has %s, which is not used; to use it, set `%s`", bag.path, others[0], key
            )
    return matched | tf_topics(bag)


def tf_topics(bag: BagReader) -> dict[str, str]:
    """Return the graph's topic for each of the bag's that carry TF, in any namespace."""
    ends = {
        name: "/" + name.rpartition("/")[2] for name, one in bag.topics.items() if one.type == TF
    }
    return {name: end for name, end in ends.items() if end in (topics.TF, topics.TF_STATIC)}
