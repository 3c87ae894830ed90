"""The peers that need an environment of their own. `common.ask_peer` runs this."""

import json
import os
import sys
import tempfile
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from benchmarks.speed.common import each_timed


def bytetrack(frames):
    """From rows of box and score, give rows of box and id."""
    from supervision import Detections
    from trackers import ByteTrackTracker

    found = [Detections(rows[:, :4], confidence=rows[:, 4]) for rows in frames]
    results, seconds = each_timed(ByteTrackTracker(frame_rate=10).update, found)
    return [np.column_stack([r.xyxy, r.tracker_id])[r.tracker_id >= 0] for r in results], seconds


def refuse_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        raise OSError("a peer may not use the network")


def yolo(pictures):
    """Time YOLO26n's network alone, in ONNX Runtime. Random weights cost what trained ones do."""
    import onnxruntime

    height, width = pictures[0].shape
    threads = cv2.getNumThreads()  # Importing ultralytics changes it.
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=folder)
        os.chdir(folder)
        from ultralytics import YOLO

        path = YOLO("yolo26n.yaml").export(format="onnx", imgsz=(height, width), simplify=False)
        options = onnxruntime.SessionOptions()
        cv2.setNumThreads(threads)
        options.intra_op_num_threads = threads
        # Untrained layers give tiny values, which would be slow, and so unfair to it.
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    inputs = [np.tile(np.float32(picture / picture.max()), (1, 3, 1, 1)) for picture in pictures]
    _, seconds = each_timed(lambda images: session.run(None, {"images": images}), inputs)
    return [np.empty((0, 5))] * len(pictures), seconds


def main(name, threads, question, answer):
    sys.addaudithook(refuse_network)
    cv2.setNumThreads(int(threads))
    peer, arrays, answers = {"bytetrack": bytetrack, "yolo": yolo}[name], np.load(question), []
    for _, keys in groupby(arrays, lambda key: key.split()[0]):
        results, seconds = peer([arrays[key] for key in keys])
        answers.append(([rows.tolist() for rows in results], seconds.tolist()))
    Path(answer).write_text(json.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
