"""Checks that need the workspace's environment."""

import logging
import time
from types import SimpleNamespace

import rclpy
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message

from fiery_ros.bags.typestore import typestore
from fiery_ros.inputs.images import read_image
from fiery_ros.inputs.topics import IMAGE, Rig
from fiery_ros.node.adapters import message_class, ros_adapters
from fiery_ros.node.frame_filter import FrameFilter
from fiery_ros.node.node import FieryNode
from fiery_ros.node.subscriptions import Subscriptions
from fiery_ros.settings import RULES
from support import faults, recorded, swatches


def parameters():
    rclpy.init(args=["--ros-args", "-p", "pose_timeout_s:=2", "-p", "cameras:=[front/image]"])
    node = FieryNode()
    for name, rule in RULES.items():
        assert node.describe_parameter(name).description == rule.description
    (limits,) = node.describe_parameter("max_skew_s").floating_point_range
    assert (limits.from_value, limits.to_value) == RULES["max_skew_s"].limits
    given = node.get_parameters([*RULES])
    values = {parameter.name: parameter.value for parameter in given}
    assert (values["pose_timeout_s"], values["cameras"]) == (2.0, ["front/image"])
    assert values["camera_infos"] == []
    assert not node.set_parameters([Parameter("backend", value="torch")])[0].successful
    rclpy.shutdown()


def rosout():
    rclpy.init()
    node, heard = FieryNode(), set()
    kind = message_class("rcl_interfaces/Log")
    node.create_subscription(kind, "/rosout", lambda log: heard.add((log.level, log.msg)), 10)
    deadline_s = time.monotonic() + 30
    while not heard >= {(20, "Resampled."), (30, "Too high.")}:
        assert time.monotonic() < deadline_s
        logging.getLogger("fiery_ros.preprocess.views").info("Resampled.")
        logging.getLogger("fiery_ros.preprocess.views").warning("Too high.")
        rclpy.spin_once(node, timeout_sec=0.2)
    rclpy.shutdown()


def encodings():
    pixels_of = ros_adapters().pixels_of
    for encoding, pixels in swatches.RAW:
        for padding in (0, 2, 12):
            data = typestore().serialize_cdr(
                recorded.raw_image(pixels, encoding, None, padding), IMAGE
            )
            message = deserialize_message(bytes(data), message_class(IMAGE))
            swatches.assert_red(read_image(encoding, message, pixels_of))


def bursts():
    rclpy.init()
    node, taken = rclpy.create_node("bursts"), []
    pipeline = SimpleNamespace(rig=Rig(), topics=["/tf"], take=lambda topic, message: [topic])
    frames = FrameFilter(pipeline)
    frames.registerCallback(taken.append)
    Subscriptions(node, None, frames)
    publisher = node.create_publisher(message_class("tf2_msgs/TFMessage"), "/tf", 100)
    while not taken:
        publisher.publish(publisher.msg_type())
        rclpy.spin_once(node, timeout_sec=0.5)
    for _ in range(50):
        publisher.publish(publisher.msg_type())
    time.sleep(0.5)
    rclpy.spin_once(node, timeout_sec=0.5)
    assert len(taken) > 50
    rclpy.shutdown()


def faulty_rigs():
    for seed in *range(30), 32, 167:
        faults.chaos(ros_adapters, seed)
    for words in faults.CAMERA_FAULTS:
        faults.camera_fails(ros_adapters, words)
    for timing in faults.TIMING:
        timing(ros_adapters)


for check in parameters, rosout, encodings, bursts, faulty_rigs:
    check()
