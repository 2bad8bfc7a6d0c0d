"""Stands where RViz would: waits for the node's signal, then saves each new picture it gets."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from std_msgs.msg import Empty

from fiery_ros.message_fields import stamp_ns_of


def save(name, image):
    path = Path(sys.argv[1], f"{name}_{stamp_ns_of(image)}.npy")
    np.save(path, np.reshape(image.data, (image.height, image.width, 3)))
    print(path.stem, image.encoding, flush=True)


rclpy.init()
node = rclpy.create_node("viewer")
latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
node.create_subscription(Empty, "/fiery/ready", lambda _: print("ready", flush=True), latched)
for name in "cameras", "health":
    node.create_subscription(Image, f"/fiery/view/{name}", partial(save, name), 5)
rclpy.spin(node)
