"""Publishes a simulated drive in real time, over and over, as a vehicle's drivers would."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from threading import Event

import torch
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile

from fiery_ros.geometry import NS_PER_S
from fiery_ros.inputs.drivers import Reading, RigMessages
from fiery_ros.inputs.topics import TF_STATIC
from fiery_ros.message_fields import Message
from fiery_ros.node import DEMO_NAMESPACE
from fiery_ros.node.adapters import new
from fiery_ros.sim import DEMO_SEED, RATE_HZ
from fiery_ros.sim.drive import START_NS, Drive
from fiery_ros.sim.rig import load_rig
from fiery_ros.sim.sensors import readings

HEAD_START_S = 1  # Of the drive, painted before it plays
_QUEUE = 10
_PERIOD_NS = round(NS_PER_S / RATE_HZ)


def publish_drive() -> None:
    node = Node("fiery_demo")
    duration_s = node.declare_parameter("seconds", 30).value
    node.get_logger().info(f"Simulating {duration_s} s of driving, to play in a loop.")
    # Painted once, on one core and at the size that the weights take: the rest is the node's.
    torch.set_num_threads(1)
    rig = tuple(replace(m, width=m.width // 2, height=m.height // 2) for m in load_rig())
    drive = Drive(DEMO_SEED, duration_s, rig)
    gc.freeze()  # A full collection would hold up several frames.
    periods: list[list[Reading]] = []
    stopped = Event()

    def paint() -> None:
        for _, period in groupby(readings(drive, RATE_HZ), lambda one: one[0] // _PERIOD_NS):
            if stopped.is_set():
                return
            periods.append([*period])

    with ThreadPoolExecutor(1, "painter") as painter:
        painting = painter.submit(paint)
        try:
            while len(periods) < HEAD_START_S * RATE_HZ and not painting.done():
                time.sleep(1 / RATE_HZ)
            node.get_logger().info("Driving.")
            publishers: dict[str, Publisher] = {}
            while not (painting.done() and painting.exception()):
                _play_lap(node, publishers, drive, periods)
            painting.result()
        finally:
            stopped.set()


def _play_lap(
    node: Node, publishers: dict[str, Publisher], drive: Drive, periods: list[list[Reading]]
) -> None:
    """A lap that catches up with the painter ends there, so a slow machine keeps real time too."""

    def publish(topic: str, message: Message) -> None:
        if topic not in publishers:
            qos = QoSProfile(depth=_QUEUE)
            if topic == TF_STATIC:
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            publishers[topic] = node.create_publisher(type(message), topic, qos)
        publishers[topic].publish(message)

    # Whole periods, so that the cameras keep their phase from one lap to the next.
    shift_ns = ((time.time_ns() - START_NS) // _PERIOD_NS + 1) * _PERIOD_NS
    messages = RigMessages(new, drive.cameras, DEMO_NAMESPACE)
    publish(*messages.mounts(START_NS + shift_ns))
    for period in periods:
        for stamp_ns, reading in period:
            time.sleep(max(stamp_ns + shift_ns - time.time_ns(), 0) / NS_PER_S)
            for topic, message in messages.of(stamp_ns + shift_ns, reading):
                publish(topic, message)
