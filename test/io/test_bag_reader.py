import shutil
import struct
import tracemalloc

import numpy as np
import pytest
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.bags.reader import BagReader, is_bag
from polar_vehicle_detection.io.messages.decoding import IMAGE, IMAGE_TYPES

ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_JAZZY)
COUNT, STEP_NS, LATENCY_NS = 20, 100_000_000, 7
FORMS = ["bag", "bag-lz4", "bag-bz2", "mcap", "mcap-zstd", "mcap-lz4", "db3"]


def pixels_of(number):
    return np.random.default_rng(number).integers(0, 2**16, (64, 96), np.uint16)


def serialized(store, number, stamp_ns=None, cut=0):
    """Return an Image whose rows are padded."""
    stamp_ns = (number + 1) * STEP_NS if stamp_ns is None else stamp_ns
    stamp = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
    header = store.types["std_msgs/msg/Header"](*([0] if store is ROS1 else []), stamp, "")
    content = np.pad(pixels_of(number), ((0, 0), (0, 2))).view(np.uint8).ravel()
    image = store.types[IMAGE](header, 64, 96, "mono16", 0, 196, content[: content.size - cut])
    return bytes((store.serialize_ros1 if store is ROS1 else store.serialize_cdr)(image, IMAGE))


def record(folder, form, contents=None, count=COUNT, name="drive"):
    """Write a bag, and return its storage file."""
    kind, _, compression = form.partition("-")
    store = ROS1 if kind == "bag" else ROS2
    contents = contents or [serialized(store, number) for number in range(count)]
    timed = [((n + 1) * STEP_NS + LATENCY_NS, content) for n, content in enumerate(contents)]
    path = folder / f"{name}.{kind}"
    if kind == "mcap":
        with path.open("wb") as file:
            writer = McapWriter(file, 30_000, CompressionType[compression.upper() or "NONE"])
            writer.start("ros2")
            channel = writer.register_channel(
                "/lwir", "cdr", writer.register_schema(IMAGE, "ros2msg", b"")
            )
            for log_ns, content in timed:
                writer.add_message(channel, log_ns, content, log_ns)
            writer.finish()
        return path
    if kind == "bag":
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 30_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        writer, path = rosbag2.Writer(folder / name, version=8), folder / name / f"{name}.db3"
        if compression:
            writer.set_compression(
                rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD
            )
    with writer:
        connection = writer.add_connection("/lwir", IMAGE, typestore=store)
        for log_ns, content in timed:
            writer.write(connection, log_ns, content)
    return path


def frames_of(path):
    return [frame for _, frame in BagReader(path).items(["/lwir"])]


def numbers_of(frames):
    """Return which frames these are, having checked their pixels."""
    numbers = [frame.stamp_ns // STEP_NS - 1 for frame in frames]
    for number, frame in zip(numbers, frames, strict=True):
        assert np.array_equal(frame.pixels, pixels_of(number))
    return numbers


@pytest.mark.parametrize("form", [*FORMS, "db3-message"])
def test_every_storage_gives_the_same_frames(tmp_path, caplog, form):
    path = record(tmp_path, form)
    assert is_bag(path) and is_bag(path.parent)
    assert BagReader(path.parent).topics == {"/lwir": (IMAGE, COUNT)}
    frames = frames_of(path)
    assert numbers_of(frames) == list(range(COUNT))
    assert frames[0].stamp_ns == STEP_NS
    assert not caplog.records


@pytest.mark.parametrize("form", FORMS)
def test_a_bag_cut_short_gives_what_is_readable_and_says_how_much(tmp_path, caplog, form):
    path = record(tmp_path, form)
    (path.parent / "metadata.yaml").unlink(missing_ok=True)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.6)])
    numbers = numbers_of(frames_of(path.parent))
    assert numbers == list(range(len(numbers)))
    assert len(numbers) >= 0.4 * COUNT
    assert f"cut short or has no index: {len(numbers)} messages" in caplog.text
    assert BagReader(path).topics["/lwir"].count == len(numbers)


@pytest.mark.parametrize("form", ["bag-bz2", "mcap-zstd"])
def test_reading_goes_on_after_a_damaged_chunk(tmp_path, caplog, form):
    path = record(tmp_path, form)
    content = bytearray(path.read_bytes())
    start = content.index(b"BZh9" if form == "bag-bz2" else b"\x28\xb5\x2f\xfd", len(content) // 2)
    content[start : start + 50] = bytes(50)
    path.write_bytes(content)
    numbers = numbers_of(frames_of(path))
    assert numbers == sorted(set(numbers))
    assert (numbers[0], numbers[-1], len(numbers)) == (0, COUNT - 1, COUNT - 3)
    assert f"read {COUNT - 3} of {COUNT} messages" in caplog.text


def test_bad_images_keep_their_place_and_time(tmp_path, caplog):
    contents = [serialized(ROS2, 0), serialized(ROS2, 1, cut=1), b"rubbish", serialized(ROS2, 3, 0)]
    frames = frames_of(record(tmp_path, "mcap", contents))
    assert [frame.pixels.shape for frame in frames] == [(64, 96), (0, 0), (0, 0), (64, 96)]
    assert [frame.stamp_ns for frame in frames] == [
        STEP_NS,
        2 * STEP_NS,
        3 * STEP_NS,
        4 * STEP_NS + LATENCY_NS,
    ]
    assert "needs 12544 bytes, but has 12543" in caplog.text


def test_a_bag_without_one_good_image_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"no frame can be read.*12543"):
        frames_of(record(tmp_path, "mcap", [serialized(ROS2, 0, cut=1)]))


def test_split_files_follow_in_natural_order_and_an_empty_last_one_is_passed_over(tmp_path, caplog):
    for number in (2, 10):
        record(tmp_path, "mcap", [serialized(ROS2, number)], name=f"drive_{number}")
    (tmp_path / "drive_11.mcap").touch()
    assert numbers_of(frames_of(tmp_path)) == [2, 10]
    assert "drive_11.mcap is empty" in caplog.text


def test_a_bag_compressed_file_by_file(tmp_path):
    assert numbers_of(frames_of(record(tmp_path, "db3-file").parent)) == list(range(COUNT))


@pytest.mark.parametrize("form", ["bag", "mcap", "db3"])
def test_a_long_bag_is_not_held_in_memory(tmp_path, form):
    path = record(tmp_path, form, count=200)
    next(BagReader(path).items(["/lwir"]))
    tracemalloc.start()
    count = sum(1 for _ in BagReader(path).items(["/lwir"]))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200
    assert peak_bytes < path.stat().st_size / 3


def test_other_files_are_not_bags(tmp_path):
    assert not is_bag(tmp_path)
    (tmp_path / "a.bag").write_text("hello")
    with pytest.raises(InputError, match="not a ROS 1, MCAP or SQLite bag"):
        BagReader(tmp_path / "a.bag")


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("ros1-compressed.bag", [(171, 224), (240, 424), (480, 640), (480, 640, 3)]),
        ("ros1-encoded.mcap", [(260, 346)] * 7),
        ("ros1-jpg-with-info.bag", [(960, 1280, 3)]),
        ("ros1-mono8.bag", [(260, 346)] * 7),
        ("ros2-sqlite", [(2, 2)] * 3),
    ],
)
def test_real_bags(data, name, shapes):
    bag = BagReader(data / "bags" / name)
    topics = [name for name, topic in bag.topics.items() if topic.type in IMAGE_TYPES]
    assert sorted(frame.pixels.shape for _, frame in bag.items(topics)) == shapes


def test_real_ros1_camera_info(data):
    bag = BagReader(data / "bags" / "ros1-jpg-with-info.bag")
    lens = next(bag.items(["/raspicam_node/camera_info"]))[1].intrinsics
    assert (lens.size, round(lens.fx), len(lens.distortion)) == ((1280, 960), 1014, 5)


@pytest.mark.parametrize("name", ["ros1-mono8.bag", "ros1-encoded.mcap"])
def test_real_bags_cut_short(data, tmp_path, name):
    def stamps_and_pixels(path):
        items = BagReader(path).items(["/dvs/image_raw", "/dvs1/image_raw"])
        return [(frame.stamp_ns, frame.pixels.tobytes()) for _, frame in items]

    shutil.copyfile(data / "bags" / name, tmp_path / name)
    with (tmp_path / name).open("r+b") as file:
        file.truncate(int((tmp_path / name).stat().st_size * 0.7))
    saved = stamps_and_pixels(tmp_path / name)
    assert len(saved) >= 3
    assert saved == stamps_and_pixels(data / "bags" / "ros1-mono8.bag")[: len(saved)]


@pytest.mark.parametrize("kind", ["tf/msg/tfMessage", "tf2_msgs/msg/TFMessage"])
def test_ros1_tf_under_either_name(tmp_path, kind):
    names = b"".join(struct.pack("<I", len(name)) + name for name in (b"/base_link", b"/lens"))
    content = struct.pack("<4I", 1, 0, 5, 0) + names + struct.pack("<7d", 1, 2, 3, 0, 0, 0, 1)
    with rosbag1.Writer(tmp_path / "tf.bag") as writer:
        writer.write(writer.add_connection("/tf", kind, msgdef="#", md5sum="0"), 1, content)
    ((_, transforms),) = BagReader(tmp_path / "tf.bag").items(["/tf"])
    (link,) = transforms.links
    assert (link.parent, link.child, *link.pose[:3, 3]) == ("base_link", "lens", 1, 2, 3)
