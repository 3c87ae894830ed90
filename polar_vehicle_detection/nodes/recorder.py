"""The node that saves a live run as the same files as `pvd run`."""

import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.outputs import claim_output
from polar_vehicle_detection.nodes.rig_node import RigNode
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.frame_index import FrameIndex
from polar_vehicle_detection.pipeline.run_folder import RunFolder, recorded_topics
from polar_vehicle_detection.stamped import NS_PER_S

QUEUE_DEPTH = 50


class RecorderNode(RigNode):
    def __init__(self, name: str, finished: threading.Event) -> None:
        super().__init__(name, finished)
        out = self.fixed_parameter("out", "", "The folder for the results.")
        overwrite = self.fixed_parameter("overwrite", False, "Replace an earlier result.")
        title = self.fixed_parameter("title", "a live run", "What the report calls the run.")
        if not out:
            raise InputError("give the folder for the results, with `-p out:=FOLDER`")
        self._index = FrameIndex()
        self._offset_ns = round(self.rig.cameras[self.rig.primary].time_offset_s * NS_PER_S)
        self._folder = RunFolder(claim_output(Path(out), overwrite), self.rig, self._index, title)
        self._files: ExitStack | None = None
        self.read(topics.raw(self.rig.primary), self._on_frame, QUEUE_DEPTH)
        for topic in recorded_topics(self.rig):
            if topic != topics.MARKERS:
                self.read(topic, self._on_result, QUEUE_DEPTH)

    def close(self) -> None:
        if self._files:
            self._files.close()

    def _on_frame(self, _: str, frame: Any) -> None:
        self._index.add(frame.stamp_ns + self._offset_ns)

    def _on_result(self, topic: str, item: Any) -> None:
        # Tracks that only report silence are of no frame.
        if topic == topics.TRACKS and item.blind and item.stamp_ns not in self._index:
            return
        # Until a frame is answered, an earlier result stays as it is.
        if self._files is None:
            self._files = ExitStack()
            self._files.enter_context(self._folder)
        self._folder.write(topic, item)
