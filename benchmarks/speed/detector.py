"""The detector's row of `make bench`."""

from itertools import islice

import numpy as np

from benchmarks.cues.data import real_stills
from benchmarks.speed.common import Line, ask_peer, data_folder, each_timed
from polar_vehicle_detection.evaluation.average_precision import ap50
from polar_vehicle_detection.recognition.detector import Detector

SETS, FRAMES, STRIDE = ("thermal-msrs", "thermal-m3fd"), 4, 5
MIN_SCORE = 0.05


def detector(options):
    sets = []
    for name in SETS:
        data_folder(options, name)
        stills = (still for still in real_stills(options.data, name, "test") if len(still[1]))
        sets.append(list(zip(*islice(stills, 0, FRAMES * STRIDE, STRIDE), strict=True)))
    answers = ask_peer(options.detr_python, "detr", [pictures for pictures, _ in sets])
    ours = Detector()
    for name, (pictures, truth), (rows, peer_s) in zip(SETS, sets, answers, strict=True):
        found, our_s = each_timed(lambda picture: ours.detect(picture, MIN_SCORE), pictures * 3)
        mine = ap50(truth, *zip(*found[:FRAMES], strict=True))
        theirs = ap50(truth, [each[:, :4] for each in rows], [each[:, 4] for each in rows])
        yield Line(
            "{} frames of `{}`, {}x{}".format(FRAMES, name, *pictures[0].shape[::-1]),
            np.median(our_s),
            np.median(peer_s),
            f"AP50 on these {mine:.2f} / {theirs:.2f}",
            mine >= theirs,
        )
