import os
import time
import uuid

import pytest

from polar_vehicle_detection.nodes.launch.children import start, stop
from polar_vehicle_detection.nodes.launch.supervisor import why_no_ros
from polar_vehicle_detection.nodes.launch.transport import transport_environment

PATIENCE_S = 120


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    if reason := why_no_ros():
        pytest.skip(reason)
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    if os.environ.get("ROS_DISTRO") == "humble":
        monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    monkeypatch.setenv("ROS_DOMAIN_ID", str(20 + os.getpid() % 70))


class Peer:
    """Someone else's node, in a namespace of its own with the nodes under test."""

    def __init__(self):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor

        self.namespace, self.children = f"t{uuid.uuid4().hex[:8]}", []
        self.context = rclpy.Context()
        self.context.init()
        self.node = rclpy.create_node("peer", namespace=self.namespace, context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)

    def start(self, processes):
        self.children += [start(process, self.namespace, {}) for process in processes]

    def collect(self, kind, topic):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, 100)
        return messages

    def until(self, condition, meanwhile=lambda: None):
        deadline_s, acted_s = time.monotonic() + PATIENCE_S, 0
        while not condition():
            assert time.monotonic() < deadline_s
            if time.monotonic() - acted_s > 0.1:
                acted_s = time.monotonic()
                meanwhile()
            self.executor.spin_once(0.02)

    def call(self, kind, service, **request):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        answer = client.call_async(kind.Request(**request))
        self.until(answer.done)
        return answer.result()


@pytest.fixture
def peer(on_loopback, monkeypatch):
    for name, value in transport_environment().items():
        monkeypatch.setenv(name, value)
    peer = Peer()
    yield peer
    stop(peer.children)
    peer.node.destroy_node()
    peer.context.shutdown()
