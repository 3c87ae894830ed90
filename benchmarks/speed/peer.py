"""The peers that need an environment of their own. `common.ask_peer` runs this."""

import json
import sys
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


def detr(pictures):
    """From grey pictures, give rows of box and score."""
    import torch
    from transformers import AutoImageProcessor, DetrForObjectDetection

    torch.set_num_threads(cv2.getNumThreads())
    processor = AutoImageProcessor.from_pretrained("facebook/detr-resnet-50")
    model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
    vehicles = [model.config.label2id[name] for name in ("car", "bus", "truck")]

    @torch.inference_mode()
    def detect(picture):
        outputs = model(**processor(images=np.dstack([picture] * 3), return_tensors="pt"))
        found = processor.post_process_object_detection(outputs, 0.05, [picture.shape])[0]
        return np.column_stack([found["boxes"], found["scores"]])[
            np.isin(found["labels"], vehicles)
        ]

    return each_timed(detect, pictures)


def main(name, threads, question, answer):
    cv2.setNumThreads(int(threads))
    peer, arrays, answers = {"bytetrack": bytetrack, "detr": detr}[name], np.load(question), []
    for _, keys in groupby(arrays, lambda key: key.split()[0]):
        results, seconds = peer([arrays[key] for key in keys])
        answers.append(([rows.tolist() for rows in results], seconds.tolist()))
    Path(answer).write_text(json.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
