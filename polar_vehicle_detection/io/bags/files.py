"""The three kinds of file that bags are stored in: ROS 1, MCAP and SQLite."""

import logging
import shutil
import sqlite3
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import zstandard
from mcap.reader import SeekingReader
from rosbags.rosbag1 import Reader as Ros1Reader

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.bags import salvage
from polar_vehicle_detection.io.bags.salvage import Message
from polar_vehicle_detection.stamped import NS_PER_S

logger = logging.getLogger(__name__)

Counts = Counter[tuple[str, str]]  # of messages, by topic and type


class BagFile:
    """Reads through the file's index, in order of log time; failing that, whatever can be saved."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stored = self._unpacked(path) if path.suffix == ".zstd" else path
        with self._stored.open("rb") as file:
            start = file.read(16)
        kinds = [storage for magic, storage in STORAGES.items() if start.startswith(magic)]
        if not kinds:
            raise InputError(f"{path} is {'not a ROS 1, MCAP or SQLite bag' if start else 'empty'}")
        self._storage = kinds[0]
        try:
            self.counts, self._indexed = self._storage.counts(self._stored), True
        except Exception as error:  # the libraries meet damage with errors of every kind
            logger.debug("%s: %r", path, error)
            self.counts, self._indexed = self._count_salvage(), False

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        wanted = sum(count for (topic, _), count in self.counts.items() if topic in topics)
        if not wanted:
            return
        given = Counter[str]()
        if self._indexed:
            try:
                for message in self._storage.messages(self._stored, topics):
                    given[message.topic] += 1
                    yield message
                return
            except Exception as error:
                logger.debug("%s: %r", self.path, error)
        count = 0
        for message in self._storage.salvage(self._stored):
            if message.topic in topics:
                count += 1
                given[message.topic] -= 1
                if given[message.topic] < 0:  # else the index has given it already
                    yield message
        if count < wanted:
            logger.warning("%s is damaged: read %d of %d messages", self.path, count, wanted)

    def _unpacked(self, path: Path) -> Path:
        """Unpack a file of `--compression-mode file`, for as long as this object lives."""
        folder = Path(tempfile.mkdtemp(prefix="pvd-"))
        weakref.finalize(self, shutil.rmtree, folder)
        with (
            path.open("rb") as packed,
            (folder / path.stem).open("wb") as unpacked,
            suppress(zstandard.ZstdError),  # what came out is then read as a file cut short
        ):
            zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
        return folder / path.stem

    def _count_salvage(self) -> Counts:
        counts, first_ns, last_ns = Counts(), 2**64, 0
        for message in self._storage.salvage(self._stored):
            counts[message.topic, message.type] += 1
            first_ns, last_ns = min(first_ns, message.log_ns), max(last_ns, message.log_ns)
        if not counts:
            raise InputError(f"{self.path} is cut short or damaged, and no message can be read")
        readable = f"{counts.total()} messages, spanning {(last_ns - first_ns) / NS_PER_S:.1f} s"
        logger.warning("%s is cut short or has no index: %s, can be read", self.path, readable)
        return counts


def _ros1_counts(path: Path) -> Counts:
    counts = Counts()
    with Ros1Reader(path) as reader:
        for connection in reader.connections:
            counts[connection.topic, connection.msgtype] += connection.msgcount
    return counts


def _ros1_messages(path: Path, topics: Collection[str]) -> Iterator[Message]:
    with Ros1Reader(path) as reader:
        wanted = [connection for connection in reader.connections if connection.topic in topics]
        for connection, log_ns, content in reader.messages(wanted):
            yield Message(connection.topic, connection.msgtype, "ros1", log_ns, content)


def _mcap_counts(path: Path) -> Counts:
    with path.open("rb") as file:
        summary = SeekingReader(file).get_summary()
    if summary is None or summary.statistics is None:  # whole, but written without a summary
        return Counts((message.topic, message.type) for message in salvage.read_mcap(path))
    counts = Counts()
    for number, channel in summary.channels.items():
        kind = summary.schemas[channel.schema_id].name if channel.schema_id else ""
        counts[channel.topic, kind] += summary.statistics.channel_message_counts.get(number, 0)
    return counts


def _mcap_messages(path: Path, topics: Collection[str]) -> Iterator[Message]:
    with path.open("rb") as file:
        reader = SeekingReader(file, validate_crcs=True)
        summary = reader.get_summary()
        if summary is None or not summary.chunk_indexes:  # the library would sort it all in memory
            yield from (message for message in salvage.read_mcap(path) if message.topic in topics)
            return
        for schema, channel, message in reader.iter_messages(list(topics)):
            about = (channel.topic, schema.name if schema else "", channel.message_encoding)
            yield Message(*about, message.log_time, message.data)


def _connect(path: Path) -> sqlite3.Connection:
    # After a crash, the newest messages are in the write-ahead log, which `immutable` leaves out.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    return sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, check_same_thread=False)


COLUMNS = (
    "name, type, serialization_format, timestamp, data "
    "FROM messages CROSS JOIN topics ON topics.id = topic_id"
)


def _sqlite_counts(path: Path) -> Counts:
    query = (
        "SELECT name, type, count FROM topics JOIN "
        "(SELECT topic_id, count(*) AS count FROM messages GROUP BY topic_id) ON id = topic_id"
    )
    with closing(_connect(path)) as database:
        return Counts({(topic, kind): count for topic, kind, count in database.execute(query)})


def _sqlite_messages(path: Path, topics: Collection[str]) -> Iterator[Message]:
    query = f"SELECT {COLUMNS} WHERE name IN ({','.join('?' * len(topics))}) ORDER BY timestamp"
    with closing(_connect(path)) as database:
        yield from map(Message._make, database.execute(query, list(topics)))


def _salvage_sqlite(path: Path) -> Iterator[Message]:
    with closing(_connect(path)) as database, suppress(sqlite3.DatabaseError):
        # This makes SQLite open a file that is shorter than its header says. Nothing is written.
        database.execute("PRAGMA writable_schema = ON")
        # One row at a time, as a cursor reads ahead, and so loses the last good row.
        query = f"SELECT messages.id, {COLUMNS} WHERE messages.id > ? ORDER BY messages.id LIMIT 1"
        last = 0
        while row := database.execute(query, [last]).fetchone():
            last = row[0]
            yield Message._make(row[1:])


class _Storage(NamedTuple):
    counts: Callable[[Path], Counts]
    messages: Callable[[Path, Collection[str]], Iterator[Message]]
    salvage: Callable[[Path], Iterator[Message]]


STORAGES = {
    salvage.ROS1_MAGIC: _Storage(_ros1_counts, _ros1_messages, salvage.read_ros1),
    salvage.MCAP_MAGIC: _Storage(_mcap_counts, _mcap_messages, salvage.read_mcap),
    b"SQLite format 3\0": _Storage(_sqlite_counts, _sqlite_messages, _salvage_sqlite),
}
