"""The detector's row of `make bench`: all that `pvd detect` does for one more frame."""

import numpy as np

from benchmarks.speed.common import Line, ask_peer, data_folder, each_timed
from polar_vehicle_detection import Detector
from polar_vehicle_detection.io.frames.images import list_images, read_image

EVERY = 5


def detector(options):
    paths = list_images(data_folder(options, "thermal-drive") / "frames")[::EVERY]
    pictures = [read_image(path) for path in paths]
    ((_, peer_s),) = ask_peer(options.yolo_python, "yolo", [pictures])
    found, our_s = each_timed(Detector(), pictures)
    count = sum(len(each.boxes) for each in found)
    outputs = f"{count} boxes / none, as its weights are random"
    yield Line("`thermal-drive`, 640x512", np.median(our_s), np.median(peer_s), outputs, count > 0)
