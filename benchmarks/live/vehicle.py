"""The node's other side: plays a bag, takes all outputs but markers, then has paths scored.

It leaves a second between frames, so that none waits for the one before.
"""

import json
import sys
from array import array
from collections import defaultdict
from statistics import median
from time import monotonic

import numpy as np
import rclpy
import shoot
from rclpy.qos import DurabilityPolicy, QoSProfile
from ros.peer import OUTPUTS, pause, spin
from rosbags.rosbag2 import Reader

from fiery_ros.geometry import NS_PER_S, yaw_of
from fiery_ros.message_fields import header
from fiery_ros.node.adapters import message_class, new
from fiery_ros.outputs.table import DIAGNOSTICS
from fiery_ros.srv import ScorePaths
from support import drive

frames: dict[int, dict[str, float]] = defaultdict(dict)


def listen(node) -> None:
    for topic, kind in OUTPUTS.items():
        if "markers" not in topic:
            node.create_subscription(message_class(kind), topic, lambda _: None, 5, raw=True)
    reports, kind = [], message_class("diagnostic_msgs/DiagnosticArray")
    subscription = node.create_subscription(kind, DIAGNOSTICS, reports.append, 5)
    spin(node, lambda: reports and reports[-1].status[-2].level == b"\0")  # The engine's
    node.destroy_subscription(subscription)


def play(node, bag: str) -> None:
    with Reader(bag) as reader:
        qos = QoSProfile(depth=5, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        publishers = {
            c.topic: node.create_publisher(message_class(c.msgtype), c.topic, qos)
            for c in reader.connections
        }
        records = [(c.topic, logged_ns, bytes(data)) for c, logged_ns, data in reader.messages()]
    spin(node, lambda: all(p.get_subscription_count() for p in publishers.values()))
    started_s = monotonic() + 1
    for topic, stamp_ns, data in records:
        frame, within_ns = divmod(stamp_ns - drive.START_NS, NS_PER_S // 2)
        pause(node, started_s + frame + within_ns / NS_PER_S)
        if "image_raw" in topic:
            frames[stamp_ns]["sent"] = monotonic()
        publishers[topic].publish(data)
    pause(node, monotonic() + 1)


def service_s(node, stamp_ns: int) -> float:
    """From the request for 1000 paths to its answer."""
    times_s, ego = np.linspace(0, 2, 21), drive.odom_from_base(stamp_ns)
    x_m, y_m, yaw_rad = shoot.arcs(1000, times_s, 15, 0.5).reshape(-1, 3).T
    placed_m = (x_m + 1j * y_m) * np.exp(1j * yaw_of(ego)) + complex(*ego[:2, 3])
    columns = {"x_m": placed_m.real, "y_m": placed_m.imag, "yaw_rad": yaw_rad + yaw_of(ego)}
    corners = [new("geometry_msgs/Point32", x=float(x), y=y) for x, y in shoot.FOOTPRINT_M]
    request = ScorePaths.Request(
        header=header(new, stamp_ns),
        poses_per_path=len(times_s),
        footprint=new("geometry_msgs/Polygon", points=corners),
        **{name: array("d", values) for name, values in (columns | {"times_s": times_s}).items()},
    )
    client, elapsed_s = node.create_client(ScorePaths, "/fiery/score_paths"), []
    assert client.wait_for_service(10)
    for _ in range(9):
        started_s, asked = monotonic(), client.call_async(request)
        rclpy.spin_until_future_complete(node, asked, timeout_sec=10)
        elapsed_s.append(monotonic() - started_s)
        assert asked.result().success
    return median(elapsed_s)


rclpy.init()
vehicle = rclpy.create_node("vehicle")
listen(vehicle)
play(vehicle, sys.argv[1])
print(json.dumps({"frames": frames, "service_s": service_s(vehicle, max(frames))}))
