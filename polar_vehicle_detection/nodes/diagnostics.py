"""A stage's health, as REP 107 asks."""

import time

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from polar_vehicle_detection.nodes.rig_node import RigNode
from polar_vehicle_detection.pipeline.live import LiveStage
from polar_vehicle_detection.stamped import Detections, Hypothesis, Tracks


class StageHealth:
    def __init__(self, node: RigNode, stage: LiveStage) -> None:
        self._node, self._stage = node, stage
        self._reported_s, self._reported_frames = time.monotonic(), 0

    def status(self) -> DiagnosticStatus:
        stage, runner, now_s = self._stage, self._stage.runner, time.monotonic()
        rate_hz = (runner.processed - self._reported_frames) / (now_s - self._reported_s)
        self._reported_s, self._reported_frames = now_s, runner.processed
        values = {
            "rate_hz": f"{rate_hz:.1f}",
            "processing_ms": f"{1000 * stage.busy_s:.1f}",
            "frames": runner.processed,
            "dropped": runner.pairing.dropped,
        }
        level, message = self._verdict()
        return DiagnosticStatus(
            level=level,
            name=f"{self._node.get_fully_qualified_name()}: {runner.stage.name}",
            message=message,
            hardware_id=self._node.rig.primary,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )

    def _verdict(self) -> tuple[bytes, str]:
        stage, runner, node = self._stage, self._stage.runner, self._node
        errors = [fault for topic, fault in node.unreadable.items() if runner.reads(topic)]
        if stage.fault:
            errors.append(stage.fault)
        if stage.is_starved and not errors:
            silent = node.resolve_topic_name(node.ros_name(runner.stage.lead))
            cause = "the stamps do not advance" if stage.stamps_are_stuck else "no frames arrive"
            errors.append(f"{cause} on {silent}")
            # One silent camera starves every later stage; the log names only the cause.
            if runner.stage.lead in node.inputs:
                runner.warn_once("silence", errors[0])
        if errors:
            return DiagnosticStatus.ERROR, "; ".join(errors)
        clock_faults = stage.clock_faults()
        for topic, fault in clock_faults.items():
            runner.warn_once(topic, fault)
        warnings = list(clock_faults.values())
        for item in stage.last_outputs.values():
            if isinstance(item, Hypothesis) and not item.alive:
                warnings.append(f"abstains: {item.blind_reason}")
            elif isinstance(item, Detections | Tracks) and item.blind:
                warnings.append("blind: the frame could not be judged")
        return (
            (DiagnosticStatus.WARN, "; ".join(warnings))
            if warnings
            else (DiagnosticStatus.OK, "OK")
        )
