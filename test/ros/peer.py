"""The node's other side over DDS: plays a bag's bytes as they are, and records what comes back."""

import argparse
import time
from collections import Counter
from functools import partial
from pathlib import Path

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from rosbags.rosbag2 import Reader
from rosgraph_msgs.msg import Clock

from fiery_ros.bags.typestore import typestore
from fiery_ros.bags.writer import create_bag
from fiery_ros.message_fields import stamp_ns_of
from fiery_ros.model.config import ModelConfig
from fiery_ros.node.adapters import message_class
from fiery_ros.outputs.table import outputs_of

OUTPUTS = {f"/fiery/{output.name}": output.message_type for output in outputs_of(ModelConfig())}


def spin(node, done, timeout_s=60):
    deadline_s = time.monotonic() + timeout_s
    while not done():
        assert time.monotonic() < deadline_s, "timed out"
        rclpy.spin_once(node, timeout_sec=0.002)


def pause(node, until_s):
    while (left_s := until_s - time.monotonic()) > 0:
        rclpy.spin_once(node, timeout_sec=left_s)


def play(node, arguments):
    strangers, speed = arguments.strangers, arguments.clock or 1
    with Reader(arguments.play) as reader:
        publishers = {}
        for connection in reader.connections:
            topic, qos = connection.topic, QoSProfile(depth=100)
            if topic.endswith("/tf_static"):
                if not arguments.volatile:
                    qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            elif arguments.best_effort and topic != "/tf":
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
            publishers[topic] = node.create_publisher(message_class(connection.msgtype), topic, qos)
        if arguments.clock:
            publishers["/clock"] = node.create_publisher(Clock, "/clock", 10)
        spin(node, lambda: all(p.get_subscription_count() for p in publishers.values()))
        pause(node, time.monotonic() + 1)  # The other side may know of the match later.
        started_s = time.monotonic()
        for connection, logged_ns, data in reader.messages():
            pause(node, started_s + (logged_ns - reader.start_time) / 1e9 / speed)
            if arguments.clock:
                publishers["/clock"].publish(Clock(clock=Time(nanoseconds=logged_ns).to_msg()))
            while strangers and logged_ns - reader.start_time > 1.4e9:
                topic, kind = strangers.pop().split(":")
                node.create_publisher(message_class(kind), topic, 1)
            publishers[connection.topic].publish(bytes(data))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("out", type=Path)
    parser.add_argument("--play", type=Path)
    parser.add_argument("--best-effort", action="store_true")
    parser.add_argument("--volatile", action="store_true", help="For /tf_static.")
    parser.add_argument("--clock", type=float, help="Publish /clock, and play at this speed.")
    parser.add_argument("--strangers", nargs="*", help="TOPIC:TYPE to advertise during the play.")
    parser.add_argument("--until-ns", type=int, help="Wait for the prediction of this stamp.")
    parser.add_argument("--times", type=int, default=1, help="How often that prediction comes.")
    parser.add_argument(
        "--predictions", type=int, default=0, help="Wait for so many, of any stamp."
    )
    arguments = parser.parse_args()
    rclpy.init()
    node, arrived = rclpy.create_node("peer"), Counter()

    with create_bag(arguments.out) as writer:

        def record(topic, kind, data):
            message = typestore().deserialize_cdr(data, kind.replace("/", "/msg/"))
            writer.write(topic, time.time_ns(), message)
            stamp_ns = stamp_ns_of(getattr(message, "markers", [message])[0])
            arrived[topic] += stamp_ns == arguments.until_ns
            arrived["predictions"] += topic == "/fiery/prediction"

        for topic, kind in (OUTPUTS | {"/diagnostics": "diagnostic_msgs/DiagnosticArray"}).items():
            callback = partial(record, topic, kind)
            node.create_subscription(message_class(kind), topic, callback, 100, raw=True)
        if arguments.play:
            play(node, arguments)
        if arguments.until_ns:
            spin(node, lambda: all(arrived[topic] >= arguments.times for topic in OUTPUTS))
        spin(
            node,
            lambda: "/diagnostics" in arrived and arrived["predictions"] >= arguments.predictions,
        )
        pause(node, time.monotonic() + 1.5)  # For anything that should not come, and diagnostics.
    rclpy.shutdown()


if __name__ == "__main__":
    main()
