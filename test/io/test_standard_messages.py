from array import array
from types import SimpleNamespace as Message

import cv2
import numpy as np
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.messages import decoding as messages

HEADER = Message(stamp=Message(sec=1_700_000_000, nanosec=1), frame_id="/lens")
PIXELS = np.arange(24, dtype=np.uint16).reshape(4, 6) * 700
BLUE_GREEN_RED = np.full((4, 6, 3), (10, 100, 200), np.uint8)


def image(pixels, encoding, padding=0, cut=0):
    rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)))
    return Message(
        header=HEADER,
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=pixels.dtype.byteorder == ">",
        step=rows.shape[1],
        data=array("B", rows.tobytes()[: rows.size - cut]),
    )


def decoded(message):
    return messages.decode_image_message(message, "/lwir").pixels


def lens(size=(640, 512), k=(800, 0, 320, 0, 800, 256, 0, 0, 1), binning=0, roi=(0, 0, 0, 0)):
    info = Message(
        header=HEADER,
        width=size[0],
        height=size[1],
        k=np.array(k, float),
        d=array("d"),
        p=np.zeros(12),
        distortion_model="",
        binning_x=binning,
        binning_y=binning,
        roi=Message(**dict(zip(("x_offset", "y_offset", "width", "height"), roi, strict=True))),
    )
    return messages.decode_camera_info(info, "/info").intrinsics


@pytest.mark.parametrize("encoding", ["mono16", "16UC1"])
@pytest.mark.parametrize("padding", [0, 1, 4])
@pytest.mark.parametrize("order", "<>")
def test_padding_byte_order_and_name_do_not_change_the_pixels(encoding, padding, order):
    pixels = decoded(image(PIXELS.astype(order + "u2"), encoding, padding))
    assert pixels.dtype == np.uint16
    assert np.array_equal(pixels, PIXELS)


def test_packed_rows_are_not_copied():
    message = image(PIXELS, "mono16")
    assert np.shares_memory(messages.packed_rows(message, ""), np.frombuffer(message.data, "u1"))


def test_a_short_image_is_refused_with_both_counts():
    with pytest.raises(InputError, match=r"/lwir.*needs 64 bytes, but has 63"):
        decoded(image(PIXELS, "mono16", padding=4, cut=1))


def test_a_step_in_pixels_is_refused():
    with pytest.raises(InputError, match="step of at least 12, but has 6"):
        decoded(image(PIXELS.astype(np.uint8), "mono16"))


def test_an_unknown_encoding_is_refused_with_the_topic_and_the_choices():
    with pytest.raises(InputError, match=r"/lwir.*'bogus'.*mono16.*16UC1"):
        decoded(image(PIXELS, "bogus"))


@pytest.mark.parametrize(
    ("encoding", "order"), [("bgr8", [0, 1, 2]), ("rgb8", [2, 1, 0]), ("rgba8", [2, 1, 0, 0])]
)
def test_colour_becomes_bgr(encoding, order):
    stored = np.ascontiguousarray(BLUE_GREEN_RED[..., order])
    assert np.array_equal(decoded(image(stored, encoding, padding=2)), BLUE_GREEN_RED)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize(("bits", "sample"), [(8, "u1"), (16, ">u2")])
def test_bayer_patterns_name_the_first_cell(pattern, bits, sample):
    cell = np.reshape([{"b": 10, "g": 100, "r": 200}[colour] for colour in pattern], (2, 2))
    stored = np.tile(cell, (2, 3)).astype(sample)
    assert np.array_equal(decoded(image(stored, f"bayer_{pattern}{bits}")), BLUE_GREEN_RED)


@pytest.mark.parametrize(
    ("encoding", "pair"), [("yuv422", (128, 235)), ("yuv422_yuy2", (235, 128))]
)
def test_yuv_white_is_white(encoding, pair):
    assert (decoded(image(np.full((4, 6, 2), pair, np.uint8), encoding)) == 255).all()


def test_signed_pixels_keep_their_values():
    assert decoded(image(np.array([[-300, 5]], np.int16), "16SC1")).tolist() == [[-300, 5]]


@pytest.mark.parametrize(
    ("form", "stored", "expected"),
    [
        ("mono16; png compressed ", PIXELS, PIXELS),
        ("jpg", PIXELS, PIXELS),
        ("rgb8; png compressed bgr8", BLUE_GREEN_RED, BLUE_GREEN_RED),
        ("rgb8; png compressed rgb8", BLUE_GREEN_RED[..., ::-1], BLUE_GREEN_RED),
        (
            "bayer_rggb8; png compressed ",
            np.tile(np.uint8([[200, 100], [100, 10]]), (2, 3)),
            BLUE_GREEN_RED,
        ),
    ],
)
def test_compressed_images(form, stored, expected):
    message = Message(header=HEADER, format=form, data=cv2.imencode(".png", stored)[1].ravel())
    frame = messages.decode_compressed_image(message, "/lwir")
    assert frame.stamp_ns == 1_700_000_000_000_000_001
    assert np.array_equal(frame.pixels, expected)


def test_a_binned_calibration_equals_one_made_at_that_size():
    assert lens(binning=2) == lens((320, 256), (400, 0, 160, 0, 400, 128, 0, 0, 1))
    with pytest.raises(InputError, match=r"320x256.*160x128"):
        lens((320, 256), binning=2).for_frame((320, 256))


def test_a_region_of_interest_is_in_unbinned_pixels():
    cut = lens(binning=2, roi=(100, 50, 400, 300))
    assert cut.size == (200, 150)
    assert cut.rays([[60, 40]]) == pytest.approx(lens().rays([[220, 130]]))


def test_empty_distortion_and_a_zero_matrix():
    assert lens().distortion == ()
    assert lens(k=[0] * 9) is None


def test_odometry():
    def odometry(w, speed=10):
        place = Message(position=Message(x=1, y=2, z=0), orientation=Message(x=0, y=0, z=w, w=w))
        twist = Message(linear=Message(x=speed, y=0, z=0), angular=Message(x=0, y=0, z=0.1))
        message = Message(header=HEADER, pose=Message(pose=place), twist=Message(twist=twist))
        message.child_frame_id = "imu"
        return messages.decode_odometry(message, "/odom")

    assert odometry(0.5**0.5).pose @ (1, 0, 0, 1) == pytest.approx((1, 3, 0, 1))
    assert odometry(1).velocity_mps.tolist() == [10, 0, 0]
    for unfilled in (0, np.nan):
        assert (odometry(unfilled).pose[:3, :3] == np.eye(3)).all()
    with pytest.raises(InputError, match="/odom"):
        odometry(np.nan, speed=np.nan)


def test_a_receiver_without_a_fix_gives_none():
    def fix(status):
        place = {"latitude": 55.9, "longitude": -3.3, "altitude": np.nan}
        return messages.decode_fix(
            Message(header=HEADER, status=Message(status=status), **place), ""
        )

    assert fix(-1) is None
    assert (fix(0).latitude_deg, fix(0).altitude_m) == (55.9, 0)


def compressed(form, pixels):
    message = Message(header=HEADER, format=form, data=cv2.imencode(".png", pixels)[1])
    return messages.decode_compressed_image(message, "/lwir/compressed").pixels


def test_16_bits_cut_to_a_few_grey_levels_are_refused_but_a_full_range_is_not():
    levels = np.indices((40, 240))[1].astype(np.uint8)
    with pytest.raises(InputError, match=r"cut its 16 bits to 8.* grey levels"):
        compressed("mono16; jpeg compressed mono8", 30 + levels // 12)
    assert np.array_equal(compressed("mono16; jpeg compressed mono8", levels), levels)


def test_a_bayer_topic_that_was_made_grey_is_not_demosaiced():
    pixels = np.indices((8, 8)).sum(axis=0, dtype=np.uint8)
    assert np.array_equal(compressed("bayer_rggb8; jpeg compressed mono8", pixels), pixels)
    assert compressed("bayer_rggb8; jpeg compressed ", pixels).shape == (8, 8, 3)
