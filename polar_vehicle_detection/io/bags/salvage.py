"""Messages from bag files that lack their index or are damaged, which the libraries refuse.

Both formats are a run of records, some of them compressed chunks of further records. These readers
walk them in file order, pass over a damaged chunk, and take what they can from one that is cut.
"""

import bz2
import io
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
import zstandard

from polar_vehicle_detection.io.limits import MAX_RECORD_BYTES

ROS1_MAGIC, MCAP_MAGIC = b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n"
ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
MCAP_SCHEMA, MCAP_CHANNEL, MCAP_MESSAGE, MCAP_CHUNK, MCAP_DATA_END = 3, 4, 5, 6, 15
DAMAGE = (EOFError, KeyError, ValueError, OSError, RuntimeError, struct.error, zstandard.ZstdError)
DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"bz2": bz2.BZ2Decompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"zstd": lambda: zstandard.ZstdDecompressor().decompressobj(),
}
BLOCK_BYTES = 1 << 16


class Message(NamedTuple):
    topic: str
    type: str
    encoding: str  # ros1 or cdr
    log_ns: int
    content: bytes


def salvage_ros1(path: Path) -> Iterator[Message]:
    with path.open("rb") as file:
        file.seek(len(ROS1_MAGIC))
        yield from _ros1_records(file, {}, in_chunk=False)


def salvage_mcap(path: Path) -> Iterator[Message]:
    with path.open("rb") as file:
        file.seek(len(MCAP_MAGIC))
        yield from _mcap_records(file, {}, {}, in_chunk=False)


def _ros1_records(
    file: BinaryIO, connections: dict[bytes, tuple[str, str]], in_chunk: bool
) -> Iterator[Message]:
    with suppress(*DAMAGE):
        while True:
            header = _ros1_fields(_sized(file))
            if header[b"op"] == ROS1_CHUNK and not in_chunk:
                # The recorder fills in a chunk's length as it closes it, so the last may say 0.
                content = _up_to(file, _number(file, "<I") or MAX_RECORD_BYTES)
                yield from _ros1_records(
                    _unpack(content, header[b"compression"]), connections, True
                )
                continue
            content = _sized(file)
            if header[b"op"] == ROS1_CONNECTION:
                kind = _ros1_fields(content)[b"type"].decode()
                connections[header[b"conn"]] = (header[b"topic"].decode(), kind)
            elif header[b"op"] == ROS1_MESSAGE and header[b"conn"] in connections:
                seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                topic, kind = connections[header[b"conn"]]
                yield Message(topic, kind, "ros1", seconds * 10**9 + nanoseconds, content)


def _ros1_fields(content: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(content), {}
    while file.tell() < len(content):
        name, value = _sized(file).split(b"=", 1)
        fields[name] = value
    return fields


def _mcap_records(
    file: BinaryIO,
    schemas: dict[int, str],
    channels: dict[int, tuple[str, str, str]],
    in_chunk: bool,
) -> Iterator[Message]:
    with suppress(*DAMAGE):
        while (kind := _number(file, "<B")) not in (0, MCAP_DATA_END):
            length = _number(file, "<Q")
            content = _up_to(file, length)
            record = io.BytesIO(content)
            if kind == MCAP_CHUNK and not in_chunk:
                record.seek(28)  # past its times, size and checksum
                compression = _sized(record)
                chunk = _unpack(_up_to(record, _number(record, "<Q")), compression)
                yield from _mcap_records(chunk, schemas, channels, True)
            elif len(content) < length:
                return
            elif kind == MCAP_SCHEMA:
                schema = _number(record, "<H")
                schemas[schema] = _sized(record).decode()
            elif kind == MCAP_CHANNEL:
                channel, schema = _number(record, "<H"), _number(record, "<H")
                topic, encoding = _sized(record).decode(), _sized(record).decode()
                channels[channel] = (topic, schemas.get(schema, ""), encoding)
            elif kind == MCAP_MESSAGE:
                channel, _, log_ns, _ = struct.unpack("<HIQQ", record.read(22))
                if channel in channels:
                    yield Message(*channels[channel], log_ns, record.read())


def _unpack(content: bytes, compression: bytes) -> BinaryIO:
    """Return as much of a chunk as decompresses."""
    if compression in (b"", b"none"):
        return io.BytesIO(content)
    unpacked = io.BytesIO()
    with suppress(*DAMAGE):
        decompressor = DECOMPRESSORS[compression]()
        for start in range(0, len(content), BLOCK_BYTES):
            unpacked.write(decompressor.decompress(content[start : start + BLOCK_BYTES]))
            if unpacked.tell() > MAX_RECORD_BYTES:
                break
    unpacked.seek(0)
    return unpacked


def _number(file: BinaryIO, layout: str) -> int:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))[0]


def _up_to(file: BinaryIO, length: int) -> bytes:
    start = file.tell()
    left = file.seek(0, io.SEEK_END) - start
    file.seek(start)
    return file.read(min(length, left, MAX_RECORD_BYTES))


def _sized(file: BinaryIO) -> bytes:
    """Read bytes that follow their own length."""
    length = _number(file, "<I")
    content = _up_to(file, length)
    if len(content) < length:
        raise EOFError
    return content
