"""The motion and foreground rows of `make bench`."""

from dataclasses import replace

import cv2
import numpy as np

import benchmarks.cues.foreground as highway
import benchmarks.cues.motion as drive
from benchmarks.speed.common import Line, data_folder, each_timed
from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.hypotheses.motion import MotionCue, MotionSettings
from polar_vehicle_detection.hypotheses.motion.thesis import secondary_points


class PlainMotion:
    """Algorithm 7.1's OpenCV calls, and nothing else."""

    def __init__(self, radius_px):
        self.radius_px, self.count, self.last, self.points = radius_px, 0, None, ()

    def __call__(self, picture):
        marks = np.zeros(picture.shape, np.uint8)
        if len(self.points):
            moved, found, _ = cv2.calcOpticalFlowPyrLK(
                self.last, picture, self.points, None, winSize=(10, 10), maxLevel=3
            )
            before, self.points = self.points[found.ravel() > 0], moved[found.ravel() > 0]
            moving = secondary_points(before, self.points, 1.0)
            for centre in [] if moving is None else np.rint(moving).astype(int).tolist():
                cv2.circle(marks, centre, self.radius_px, 255, cv2.FILLED)
        if self.count % 10 == 0:
            self.points = cv2.KeyPoint.convert(cv2.FastFeatureDetector.create().detect(picture))
        self.count, self.last = self.count + 1, picture
        return marks


def scaled(frames, scale):
    how = {
        "fx": scale,
        "fy": scale,
        "interpolation": cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC,
    }
    return [replace(frame, pixels=cv2.resize(frame.pixels, None, **how)) for frame in frames]


def at_size(mask, size):
    return cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0


def motion(options):
    data_folder(options, "visible-drive"), data_folder(options, "kitti")
    whole, _, labels = drive.load(options.data)
    for frames in scaled(whole, 0.5), whole:
        cue, plain = MotionCue(MotionSettings()), PlainMotion(MotionSettings().disc_radius_px)
        found, our_s = each_timed(lambda frame, cue=cue: cue.process(frame, Camera()), frames)
        marks, peer_s = each_timed(plain, [frame.pixels for frame in frames])
        (hits, false), (their_hits, their_false) = (
            drive.rates(
                [
                    drive.count_pixels(at_size(mask, whole[0].size), labels.get(n, []))
                    for n, mask in enumerate(masks)
                ]
            )
            for masks in ((each.mask() for each in found), marks)
        )
        outputs = f"tpR {hits:.2f} / {their_hits:.2f}, fpR {false:.3f} / {their_false:.3f}"
        name = "`visible-drive`, {}x{}".format(*frames[0].size)
        yield Line(
            name, our_s.mean(), peer_s.mean(), outputs, hits - false >= their_hits - their_false
        )


def foreground(options):
    data_folder(options, "static-highway")
    small, labels = highway.load(options.data)
    for frames in small, scaled(small, 2):
        seconds, scores = [], []
        for method in highway.cue(), highway.opencv_conjunction():
            masks, times = each_timed(method, frames)
            seconds.append(times[min(labels) :].mean())
            counts = [
                highway.count_pixels(at_size(masks[n], small[0].size), truth)
                for n, truth in labels.items()
            ]
            scores.append(highway.f_measure(counts))
        name = "`static-highway`, {}x{}".format(*frames[0].size)
        yield Line(name, *seconds, "F {:.2f} / {:.2f}".format(*scores), scores[0] >= scores[1])
