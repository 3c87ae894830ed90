"""One camera's frames from a bag."""

from collections.abc import Iterator
from pathlib import Path

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.bags.reader import BagReader
from polar_vehicle_detection.io.messages.decoding import IMAGE_TYPES
from polar_vehicle_detection.stamped import Frame


class BagFrames:
    """`topic` may be left out if the bag has only one camera."""

    times_are_guessed = is_transposed = False

    def __init__(self, path: Path, topic: str | None) -> None:
        self._bag = BagReader(path)
        held = [n for n, one in self._bag.topics.items() if one.type in IMAGE_TYPES and one.count]
        # A camera's compressed copy is not a second camera.
        cameras = [name for name in held if name.rpartition("/")[0] not in held]
        chosen = (
            [name for name in held if name.strip("/") == topic.strip("/")] if topic else cameras
        )
        if len(chosen) != 1:
            raise InputError(
                f"say which topic of {path} to read, by the command's option or in a rig. "
                f"Its image topics are: {', '.join(held) or 'none'}"
            )
        self._topic = chosen[0]

    def __len__(self) -> int:
        return self._bag.topics[self._topic].count

    def __iter__(self) -> Iterator[Frame]:
        return (item for _, item in self._bag.items([self._topic]) if isinstance(item, Frame))
