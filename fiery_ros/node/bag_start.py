"""Resumes the launch file's paused player once the node is ready and listens to it."""

from collections.abc import Callable
from time import monotonic

import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosbag2_interfaces.srv import Resume
from std_msgs.msg import Empty

from fiery_ros.errors import FieryError
from fiery_ros.node import HEALTH_VIEW, READY_TOPIC
from fiery_ros.settings import NODE_NAME

PLAYER = "rosbag2_player"
# The node subscribes as it finds topics, and the player hears of that a little later.
SETTLED_S = 1.0
# After this, a bag with no cameras plays all the same, and the diagnostics say what it lacks.
PATIENCE_S = 15.0
_POLL_S = 0.1


def resume_when_ready() -> None:
    node = Node("fiery_bag_start")
    with_viewer = node.declare_parameter("wait_for_viewer", False).value
    resume = node.create_client(Resume, f"{PLAYER}/resume")
    signals: list[Empty] = []
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_subscription(Empty, f"{NODE_NAME}/{READY_TOPIC}", signals.append, latched)

    def wait(is_done: Callable[[], object], most_s: float = float("inf")) -> None:
        deadline_s = monotonic() + most_s
        while not is_done() and monotonic() < deadline_s:
            rclpy.spin_once(node, timeout_sec=_POLL_S)

    inputs: dict[str, list[str]] = {}
    changed_s = monotonic()

    def is_listening() -> bool:
        nonlocal inputs, changed_s
        if (found := _subscriptions(node)) != inputs:
            inputs, changed_s = found, monotonic()
        has_camera = any(kind.endswith("Image") for kinds in inputs.values() for kind in kinds)
        has_viewer = not with_viewer or node.count_subscribers(f"{NODE_NAME}/{HEALTH_VIEW}")
        return bool(has_camera and has_viewer and monotonic() - changed_s >= SETTLED_S)

    wait(lambda: signals and resume.service_is_ready())
    wait(is_listening, PATIENCE_S)
    answer = resume.call_async(Resume.Request())
    wait(answer.done, PATIENCE_S)
    if not answer.done():
        raise FieryError(f"The player does not answer: call {resume.srv_name} yourself.")


def _subscriptions(node: Node) -> dict[str, list[str]]:
    place = NODE_NAME, node.get_namespace()
    if place not in node.get_node_names_and_namespaces():  # The graph may lag behind the signal.
        return {}
    return dict(node.get_subscriber_names_and_types_by_node(*place))
