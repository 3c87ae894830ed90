import re
import subprocess

import cv2
import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageOps

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.frames.images import (
    image_size,
    read_grey_image,
    read_image,
    write_image,
)
from polar_vehicle_detection.io.frames.masks import read_mask
from polar_vehicle_detection.io.frames.sources import open_frames
from polar_vehicle_detection.io.frames.video_writer import VideoWriter

MS = 1_000_000
NOISE = np.random.default_rng(0).integers(0, 2**16, (40, 48, 64), np.uint16)


def fill(folder, names):
    for value, name in enumerate(names):
        write_image(folder / name, np.full((4, 6), value, np.uint8))


def values(frames):
    return [frame.pixels[0, 0] for frame in frames]


def stamps(frames):
    return [frame.stamp_ns for frame in frames]


def encode(path, frames, *options):
    size = ("-s", "64x48", "-r", "20", "-pix_fmt", "gray16le")
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-f", "rawvideo", *size, "-i", "-"]
    subprocess.run([*command, *options, path], input=frames.tobytes(), check=True)
    return path


def test_a_folder_as_users_keep_it(tmp_path, caplog):
    fill(tmp_path, ["frame1.png", "Frame2.PNG", "frame10.tif", "frame11.npy", "preview.jpg"])
    for stray in ("._frame1.png", "Thumbs.db", "notes.txt"):
        (tmp_path / stray).write_text("x")
    (tmp_path / "old.png").mkdir()
    frames = open_frames(tmp_path, rate_hz=100)
    assert len(frames) == 4
    assert values(frames) == [0, 1, 2, 3]
    assert stamps(frames) == [0, 10 * MS, 20 * MS, 30 * MS]
    assert "preview.jpg" in caplog.text


@pytest.mark.parametrize(
    "names",
    [
        ["1700000000.25", "1700000000.9", "1700000001.125"],
        ["ir_1700000000250", "ir_1700000000900", "ir_1700000001125"],
        ["1700000000250000000", "1700000000900000000", "1700000001125000000"],
        ["7_1700000000_250000", "8_1700000000_900000", "9_1700000001_125000"],
        ["2023-11-14_22-13-20.25", "2023-11-14_22-13-20.9", "2023-11-14_22-13-21.125"],
        ["20231114T221320_250", "20231114T221320_900", "20231114T221321_125"],
    ],
)
def test_stamps_as_names(tmp_path, names):
    fill(tmp_path, [f"{name}.png" for name in names])
    frames = open_frames(tmp_path, rate_hz=100)
    assert values(frames) == [0, 1, 2]
    assert stamps(frames) == [(1_700_000_000_000 + ms) * MS for ms in (250, 900, 1125)]


@pytest.mark.parametrize(
    "form",
    ["{:010d}", "20231114_221320_{:06d}", "20231114_221320_{:03d}", "1700000000_f{}", "1.{:04d}"],
)
def test_counters_are_not_stamps(tmp_path, form):
    fill(tmp_path, [form.format(number) + ".png" for number in range(3)])
    assert stamps(open_frames(tmp_path, rate_hz=10)) == [0, 100 * MS, 200 * MS]


def test_a_guessed_rate_is_marked(tmp_path):
    fill(tmp_path, ["0.png", "1.png"])
    assert open_frames(tmp_path).times_are_guessed
    assert not open_frames(tmp_path, rate_hz=10).times_are_guessed


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".npy"])
@pytest.mark.parametrize("kept", [0, 0.6])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_damaged_file_keeps_its_place(tmp_path, caplog, suffix, kept):
    for number in range(3):
        write_image(tmp_path / f"{number}{suffix}", NOISE[number].astype(np.uint8))
    bad = tmp_path / f"1{suffix}"
    bad.write_bytes(bad.read_bytes()[: int(bad.stat().st_size * kept)])
    frames = list(open_frames(tmp_path, rate_hz=10))
    assert [frame.pixels.shape for frame in frames] == [(48, 64), (0, 0), (48, 64)]
    assert stamps(frames) == [0, 100 * MS, 200 * MS]
    assert bad.name in caplog.text


def test_inputs_without_frames_are_errors(tmp_path):
    (tmp_path / "RAW").mkdir()
    (tmp_path / "RAW" / "0.png").touch()
    (tmp_path / "a.mp4").write_text("hello")
    for name, message in [
        (".", "holds no images.*RAW"),
        ("RAW", "no frame can be read"),
        ("a.mp4", "not a video"),
        ("missing", "no file or folder"),
    ]:
        with pytest.raises(InputError, match=message):
            list(open_frames(tmp_path / name, rate_hz=10))


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_multi_page_tiff_whole_and_cut(tmp_path, caplog):
    path = tmp_path / "stack.tif"
    cv2.imwritemulti(str(path), list(NOISE))
    assert np.array_equal([frame.pixels for frame in open_frames(path, 10)], NOISE)
    assert not caplog.text
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.51)])
    assert np.array_equal([frame.pixels for frame in open_frames(path, 10)], NOISE[:20])
    assert "cut short" in caplog.text


def test_a_folder_of_multi_page_tiffs_is_one_recording(tmp_path):
    cv2.imwritemulti(str(tmp_path / "part1.tif"), list(NOISE[:3]))
    cv2.imwritemulti(str(tmp_path / "part2.tif"), list(NOISE[3:5]))
    assert np.array_equal([frame.pixels for frame in open_frames(tmp_path, 10)], NOISE[:5])


def test_a_thumbnail_is_not_a_frame(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), [NOISE[0], NOISE[0, :8, :8]])
    assert len(open_frames(tmp_path / "a.tif")) == 1


def test_grey_saved_as_colour_keeps_its_values(tmp_path):
    for channels in (3, 4):
        write_image(tmp_path / "a.png", np.dstack([NOISE[0]] * channels))
        assert read_image(tmp_path / "a.png").shape == (48, 64, channels)
        assert np.array_equal(read_grey_image(tmp_path / "a.png"), NOISE[0])


def test_arrays_become_frames_or_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", NOISE[0].astype(">u2"))
    assert np.array_equal(read_image(tmp_path / "a.npy"), NOISE[0])
    np.save(tmp_path / "a.npy", np.asfortranarray(NOISE[0] / 4))
    assert read_image(tmp_path / "a.npy").dtype == np.float32
    for bad in (np.zeros(5), np.zeros((4, 4), complex), np.array([[{}]])):
        np.save(tmp_path / "a.npy", bad)
        with pytest.raises(InputError, match=r"a\.npy"):
            read_image(tmp_path / "a.npy")


def test_deep_pixels_are_never_clipped_in_saving(tmp_path):
    with pytest.raises(InputError, match="uint16"):
        write_image(tmp_path / "a.jpg", NOISE[0])


def test_a_huge_frame_is_refused_before_it_is_decoded(tmp_path, monkeypatch):
    Image.new("1", (9000, 8000)).save(tmp_path / "a.png")
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(InputError, match="9000x8000"):
        read_image(tmp_path / "a.png")


def test_a_16_bit_video_keeps_its_depth_and_its_uneven_times(tmp_path):
    gap = ("-vf", "setpts=PTS+gte(N\\,2)*10", "-fps_mode", "passthrough")
    frames = list(open_frames(encode(tmp_path / "a.mkv", NOISE[:4], *gap, "-c:v", "ffv1")))
    assert np.array_equal([frame.pixels for frame in frames], NOISE[:4])
    assert stamps(frames) == [0, 50 * MS, 600 * MS, 650 * MS]


def test_a_video_cut_short_says_how_much_was_read(tmp_path, caplog):
    path = encode(tmp_path / "a.mkv", NOISE, "-c:v", "ffv1")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    count = len(list(open_frames(path)))
    assert 15 <= count <= 20
    assert f"read {count} of its 40 frames" in caplog.text


def test_a_damaged_video_frame_keeps_its_place(tmp_path):
    path = encode(tmp_path / "a.avi", NOISE[:6], "-c:v", "mjpeg")
    content = bytearray(path.read_bytes())
    starts = [found.start() for found in re.finditer(rb"00dc....\xff\xd8", content, re.DOTALL)]
    content[starts[2] + 8 : starts[3]] = bytes(starts[3] - starts[2] - 8)
    path.write_bytes(content)
    frames = list(open_frames(path))
    assert [frame.pixels.size > 0 for frame in frames] == [True, True, False, True, True, True]
    assert stamps(frames) == [50 * MS * number for number in range(6)]


@pytest.mark.parametrize("size", [(33, 51), (1, 1)])
def test_written_video_is_h264_that_browsers_play_at_any_size(tmp_path, size):
    with VideoWriter(tmp_path / "a.mp4", 25) as video:
        video.write(np.full((*size, 3), (200, 0, 0), np.uint8))
        video.write(np.full((20, 30), 128, np.uint8))
    reader = imageio_ffmpeg.read_frames(str(tmp_path / "a.mp4"))
    facts = next(reader)
    reader.close()
    assert facts["codec"] == "h264" and facts["pix_fmt"].startswith("yuv420p")
    frames = open_frames(tmp_path / "a.mp4")
    assert len(frames) == 2
    assert stamps(frames) == [0, 40 * MS]
    assert np.array(values(frames)) == pytest.approx(np.array([(200, 0, 0), (128,) * 3]), abs=8)


def played(path):
    """Return the first frame as FFmpeg's own program shows it."""
    shown = path.with_name("played.png")
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-y", "-i", path, "-frames:v", "1"]
    subprocess.run([*command, shown], check=True)
    return cv2.imread(str(shown), cv2.IMREAD_GRAYSCALE)


@pytest.mark.parametrize("mirror", [[], ["-display_hflip"]])
@pytest.mark.parametrize("angle", [0, 90, 180, 270])
def test_a_video_is_turned_as_a_player_turns_it(tmp_path, angle, mirror):
    stored, path = (
        encode(tmp_path / "a.mov", NOISE[:2], "-c:v", "png", "-pix_fmt", "gray"),
        tmp_path / "b.mov",
    )
    tag = ["-display_rotation", str(angle), *mirror, "-i", stored, "-c", "copy", path]
    subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *tag], check=True)
    assert np.array_equal(next(iter(open_frames(path))).pixels[..., 0], played(path))
    assert np.array_equal(
        next(iter(open_frames(path, as_stored=True))).pixels[..., 0], played(stored)
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_a_picture_is_turned_as_a_viewer_turns_it(tmp_path, suffix, tag):
    picture, path = Image.fromarray((NOISE[0] >> 8).astype(np.uint8)), tmp_path / f"a{suffix}"
    exif = picture.getexif()
    exif[0x0112] = tag
    picture.save(
        path, exif=exif, **({} if suffix == ".tif" else {"quality": 100, "lossless": True})
    )
    shown = np.array(ImageOps.exif_transpose(picture), int)
    assert abs(read_grey_image(path) - shown).max() <= 2
    assert image_size(path) == shown.shape[::-1]


def test_wide_pixels_are_made_square_unless_the_lens_was_calibrated_on_them(tmp_path):
    path = encode(tmp_path / "a.mp4", NOISE[:2], "-vf", "setsar=3/2", "-pix_fmt", "yuv420p")
    assert next(iter(open_frames(path))).size == (96, 48)
    assert next(iter(open_frames(path, calibrated_size=(64, 48)))).size == (64, 48)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.h264", "libx264"), ("a.hevc", "libx265"), ("a.mjpeg", "mjpeg")]
)
def test_a_bare_stream_takes_the_stated_rate_and_a_container_its_own(tmp_path, name, codec):
    options = ("-c:v", codec, "-pix_fmt", "yuvj420p")
    bare, wrapped = (encode(tmp_path / n, NOISE[:6], *options) for n in (name, "a.mkv"))
    frames = open_frames(bare, rate_hz=8)
    assert (len(frames), stamps(frames)) == (6, [125 * MS * n for n in range(6)])
    assert stamps(open_frames(wrapped, rate_hz=8)) == [50 * MS * n for n in range(6)]
    guessed = [one.times_are_guessed for one in (frames, open_frames(bare), open_frames(wrapped))]
    assert guessed == [False, True, False]


def test_a_12_bit_video_keeps_its_levels(tmp_path):
    path = encode(tmp_path / "a.mkv", NOISE[:1], "-c:v", "ffv1", "-pix_fmt", "gray12le")
    assert abs(next(iter(open_frames(path))).pixels - NOISE[0].astype(int)).max() < 40


def test_an_array_of_frames_is_a_recording(tmp_path):
    np.save(tmp_path / "a.npy", NOISE)
    assert np.array_equal([frame.pixels for frame in open_frames(tmp_path / "a.npy")], NOISE)


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("a.seq", b"FFF\0ResearchIR", "FLIR"),
        ("a.img", b"FFF\0", "FLIR"),
        ("a.seq", b"\xed\xfe\0\0", "NorPix"),
        ("a.raw", NOISE.tobytes(), "raw pixels"),
        ("a.txt", b"notes\n" * 999, "text"),
    ],
    ids=lambda value: str(value)[:10],
)
def test_an_unread_format_is_named(tmp_path, name, content, named):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"is .*{named}.*not read"):
        open_frames(tmp_path / name)


@pytest.mark.parametrize(
    ("clear", "paint"),
    [
        ((0, 0, 0, 255), (255, 255, 255, 255)),
        ((255, 255, 255, 0), (255, 255, 255, 255)),
        ((255, 255, 255, 0), (0, 0, 0, 255)),
        ((0, 0, 0, 0), (255, 0, 0, 128)),
    ],
)
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_mask_is_the_painted_part(tmp_path, clear, paint, mode):
    bonnet = np.indices((20, 30))[0] >= 16
    picture = Image.fromarray(np.where(bonnet[..., None], paint, clear).astype(np.uint8))
    picture.convert(mode).save(tmp_path / "a.png")
    assert np.array_equal(read_mask(tmp_path / "a.png", (30, 20), 0.9), bonnet)


@pytest.mark.parametrize(("hidden_rows", "max_share"), [(20, 0.9), (16, 0.9), (14, 0.6)])
def test_an_inverted_mask_is_refused(tmp_path, hidden_rows, max_share):
    write_image(tmp_path / "a.png", np.indices((20, 30))[0] < hidden_rows)
    with pytest.raises(InputError, match="inverted"):
        read_mask(tmp_path / "a.png", (30, 20), max_share)


@pytest.mark.parametrize("name", ["a.avi", "a.ts", "a.mp4"])
def test_frames_that_are_stored_out_of_order_get_even_times(tmp_path, name):
    fading = np.linspace(NOISE[0], NOISE[0] // 2, 12).astype(np.uint16)
    options = ("-c:v", "libx264", "-pix_fmt", "yuv420p", "-x264-params", "bframes=3:b-adapt=0")
    assert stamps(open_frames(encode(tmp_path / name, fading, *options))) == [
        50 * MS * n for n in range(12)
    ]


@pytest.mark.parametrize("pages", [1, 2])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_a_tiff_in_which_zero_is_white_is_read_as_it_is_shown(tmp_path, depth, pages):
    path, shown = tmp_path / "a.tif", NOISE[:pages].astype(depth)
    cv2.imwritemulti(str(path), list(~shown))
    tag = b"\x06\x01\x03\x00\x01\x00\x00\x00"
    path.write_bytes(path.read_bytes().replace(tag + b"\x01", tag + b"\x00"))
    assert np.array_equal([frame.pixels for frame in open_frames(path)], shown)
