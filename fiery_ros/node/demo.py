"""Publishes a simulated drive in real time, over and over, as a vehicle's drivers would."""

import gc
import time
from dataclasses import replace
from itertools import count

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile

from fiery_ros.geometry import NS_PER_S
from fiery_ros.inputs.drivers import RigMessages
from fiery_ros.inputs.topics import TF_STATIC
from fiery_ros.message_fields import Message
from fiery_ros.node import DEMO_NAMESPACE
from fiery_ros.node.adapters import new
from fiery_ros.sim import DEMO_SEED, RATE_HZ
from fiery_ros.sim.drive import START_NS, Drive
from fiery_ros.sim.rig import load_rig
from fiery_ros.sim.sensors import readings

_QUEUE = 10


def publish_drive() -> None:
    node = Node("fiery_demo")
    duration_s = node.declare_parameter("seconds", 30).value
    node.get_logger().info(f"Simulating {duration_s} s of driving, to play in a loop.")
    # Painted ahead and at the size that the weights take, so that the cores are the node's.
    rig = tuple(replace(m, width=m.width // 2, height=m.height // 2) for m in load_rig())
    drive = Drive(DEMO_SEED, duration_s, rig)
    recorded = [*readings(drive, RATE_HZ)]
    gc.freeze()  # A full collection would hold up several frames.

    publishers: dict[str, Publisher] = {}

    def publish(topic: str, message: Message) -> None:
        if topic not in publishers:
            qos = QoSProfile(depth=_QUEUE)
            if topic == TF_STATIC:
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            publishers[topic] = node.create_publisher(type(message), topic, qos)
        publishers[topic].publish(message)

    node.get_logger().info("Driving.")
    lap_ns = duration_s * NS_PER_S + round(NS_PER_S / RATE_HZ)
    for shift_ns in count(time.time_ns() - START_NS, lap_ns):
        messages = RigMessages(new, drive.cameras, DEMO_NAMESPACE)
        publish(*messages.mounts(START_NS + shift_ns))
        for stamp_ns, reading in recorded:
            time.sleep(max(stamp_ns + shift_ns - time.time_ns(), 0) / NS_PER_S)
            for topic, message in messages.of(stamp_ns + shift_ns, reading):
                publish(topic, message)
