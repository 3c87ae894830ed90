"""Every node's health, as REP 107 asks."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType

from polar_vehicle_detection.nodes.rig_node import RigNode
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.live import START_GRACE_S, LiveScheduler
from polar_vehicle_detection.pipeline.scheduler import StageState
from polar_vehicle_detection.stamped import Detections, Hypothesis, Tracks

REPORT_PERIOD_S = 1.0
# A stamp that is further from the node's clock is of another clock, such as a recording's.
MAX_LATENCY_MS = 60_000


@dataclass(frozen=True)
class Verdict:
    """Empty texts among the errors and warnings are left out."""

    errors: Sequence[str] = ()
    warnings: Sequence[str] = ()
    dropped: int = 0
    values: dict[str, Any] = field(default_factory=dict)


class Health:
    """The rate and latency of what one part of a node finishes, and its own verdict."""

    def __init__(
        self, node: RigNode, name: str, verdict: Callable[[], Verdict], hardware: str = ""
    ) -> None:
        self._node, self._verdict, self._hardware = node, verdict, hardware or node.rig.primary
        self._name = f"{node.get_fully_qualified_name()}: {name}"
        self._frames, self._dropped, self._latencies_ms = 0, 0, list[float]()
        self._reported_s = time.monotonic()
        self._counted_s = self._reported_s + START_GRACE_S

    def count(self, stamp_ns: int, now_ns: int | None = None) -> None:
        now_ns = self._node.get_clock().now().nanoseconds if now_ns is None else now_ns
        self._latencies_ms.append((now_ns - stamp_ns) / 1e6)
        self._counted_s = time.monotonic()

    def newly_dropped(self, total: int) -> int:
        """Return how many of `total` have come since the last report."""
        return total - self._dropped

    def silence(self, topic: str) -> str:
        """Name the topic, if nothing has been counted for too long."""
        if time.monotonic() - self._counted_s <= self._node.rig.silence_s:
            return ""
        return f"nothing arrives on {self._node.resolve_topic_name(topic)}"

    def status(self) -> DiagnosticStatus:
        latencies_ms, self._latencies_ms = self._latencies_ms, []
        since_s, self._reported_s = self._reported_s, time.monotonic()
        self._frames += len(latencies_ms)
        latency_ms = max(latencies_ms, default=float("inf"))
        verdict = self._verdict()
        self._dropped = verdict.dropped
        values = {
            "rate_hz": f"{len(latencies_ms) / (self._reported_s - since_s):.1f}",
            "latency_ms": f"{latency_ms:.1f}" if abs(latency_ms) < MAX_LATENCY_MS else "unknown",
            "frames": self._frames,
            "dropped": verdict.dropped,
            "nodes_seen": self._node.nodes_seen(),
            **verdict.values,
        }
        level, message = DiagnosticStatus.OK, "OK"
        if any(verdict.errors):
            level, message = DiagnosticStatus.ERROR, "; ".join(filter(None, verdict.errors))
        elif any(verdict.warnings):
            level, message = DiagnosticStatus.WARN, "; ".join(filter(None, verdict.warnings))
        return DiagnosticStatus(
            level=level,
            name=self._name,
            message=message,
            hardware_id=self._hardware,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )


def report_regularly(
    node: RigNode, parts: Sequence[Health], afterwards: Callable[[], None] = lambda: None
) -> None:
    publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def report() -> None:
        message = DiagnosticArray(status=[part.status() for part in parts])
        message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)
        afterwards()

    # Silence is a matter of wall time, also when /clock stops with the cameras.
    node.create_timer(REPORT_PERIOD_S, report, clock=Clock(clock_type=ClockType.STEADY_TIME))


def stage_verdict(node: RigNode, scheduler: LiveScheduler, state: StageState) -> Verdict:
    stage = state.stage
    errors = [fault for topic, fault in node.unreadable.items() if stage.reads(topic)]
    if state.fault:
        errors.append(state.fault)
    if scheduler.is_starved(state) and not errors:
        silent = node.resolve_topic_name(node.ros_name(stage.lead))
        is_stuck = state.pairing.stamps_are_stuck
        errors.append(
            f"{'the stamps do not advance' if is_stuck else 'no frames arrive'} on {silent}"
        )
        # One silent camera starves every later stage; the log names only the cause.
        if stage.lead in node.inputs:
            state.warn_once("silence", errors[0])
    warnings = [*scheduler.clock_faults(state).values(), scheduler.intake.symptom(stage.lead)]
    if stage.reads(topics.ODOMETRY):
        warnings.append(scheduler.robot.odometry_fault)
    for item in state.outputs.values():
        if isinstance(item, Hypothesis) and not item.alive:
            warnings.append(f"abstains: {item.blind_reason}")
        elif isinstance(item, Detections | Tracks) and item.blind:
            warnings.append("blind: the frame could not be judged")
    values = {"processing_ms": f"{1000 * state.busy_s:.1f}"}
    return Verdict(errors, warnings, state.pairing.dropped, values)
