"""Cameras, bags, folders, videos, labels and result files."""

import os

# OpenCV and FFmpeg would print their own lines about a bad file, beside our one message.
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
