"""Messages from bag files that lack their index or are damaged, which the libraries refuse.

Both formats are a run of records, some of them compressed chunks of further records. These readers
walk them in file order, pass over a damaged chunk, and take what they can from one that is cut.
Damage raises errors of every kind, each of which just ends the run of records that it is in.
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
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode

from polar_vehicle_detection.io.limits import MAX_RECORD_BYTES

ROS1_MAGIC, MCAP_MAGIC = b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n"
ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"bz2": bz2.BZ2Decompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"zstd": lambda: zstandard.ZstdDecompressor().decompressobj(),
}
BLOCK_BYTES = 1 << 16  # small, so that little is lost with the block in which decompression fails


class Message(NamedTuple):
    topic: str
    type: str
    encoding: str  # ros1 or cdr
    log_ns: int
    content: bytes


def read_ros1(path: Path) -> Iterator[Message]:
    with path.open("rb") as file:
        file.seek(len(ROS1_MAGIC))
        yield from _ros1_records(file, {}, in_chunk=False)


def read_mcap(path: Path) -> Iterator[Message]:
    with path.open("rb") as file:
        file.seek(len(MCAP_MAGIC))
        yield from _mcap_records(file, {}, {}, in_chunk=False)


def _ros1_records(
    file: BinaryIO, connections: dict[bytes, tuple[str, str]], in_chunk: bool
) -> Iterator[Message]:
    with suppress(Exception):
        while True:
            header = _ros1_fields(_sized(file))
            if header[b"op"] == ROS1_CHUNK and not in_chunk:
                # The recorder fills in a chunk's length as it closes it, so the last may say 0.
                content = _up_to(file, _number(file, "<I") or MAX_RECORD_BYTES)
                chunk = _unpack(content, header[b"compression"])
                yield from _ros1_records(chunk, connections, in_chunk=True)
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
    file: BinaryIO, schemas: dict[int, str], channels: dict[int, records.Channel], in_chunk: bool
) -> Iterator[Message]:
    """The library parses each record. Its own loop would drop the last chunk, which is cut."""
    with suppress(Exception):
        while (kind := _number(file, "<B")) not in (0, Opcode.DATA_END):
            length = _number(file, "<Q")
            content = _up_to(file, length)
            record = ReadDataStream(io.BytesIO(content))
            if kind == Opcode.CHUNK and not in_chunk:
                chunk = records.Chunk.read(record)
                unpacked = _unpack(chunk.data, chunk.compression.encode())
                yield from _mcap_records(unpacked, schemas, channels, True)
            elif len(content) < length:
                return
            elif kind == Opcode.SCHEMA:
                schema = records.Schema.read(record)
                schemas[schema.id] = schema.name
            elif kind == Opcode.CHANNEL:
                channel = records.Channel.read(record)
                channels[channel.id] = channel
            elif kind == Opcode.MESSAGE:
                message = records.Message.read(record, length)
                if on := channels.get(message.channel_id):
                    about = (on.topic, schemas.get(on.schema_id, ""), on.message_encoding)
                    yield Message(*about, message.log_time, message.data)


def _unpack(content: bytes, compression: bytes) -> BinaryIO:
    """Return as much of a chunk as decompresses."""
    if compression in (b"", b"none"):
        return io.BytesIO(content)
    unpacked = io.BytesIO()
    with suppress(Exception):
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
