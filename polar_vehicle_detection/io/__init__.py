"""Cameras, bags, folders, videos, labels and result files."""

import os

# They are here, so that a verb can guard its inputs without importing any library.
IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".jp2"),
    *(".pgm", ".ppm", ".pnm", ".pfm", ".npy"),
)
BAG_SUFFIXES = (".bag", ".bag.active", ".mcap", ".db3", ".mcap.zstd", ".db3.zstd")

# OpenCV and FFmpeg would print their own lines about a bad file, beside our one message.
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
