"""`send` publishes large images at once, best effort, and `count` prints how many have come."""

import sys
import time

import rclpy
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage

IMAGES, SIZE = 12, 2_000_000

rclpy.init()
node = rclpy.create_node(sys.argv[1])
qos = QoSProfile(depth=IMAGES, reliability=ReliabilityPolicy.BEST_EFFORT)
deadline_s = time.monotonic() + float(sys.argv[2])
if sys.argv[1] == "send":
    publisher = node.create_publisher(CompressedImage, "burst", qos)
    while not publisher.get_subscription_count() and time.monotonic() < deadline_s:
        time.sleep(0.1)
    time.sleep(1)  # The other side may know of the match later.
    for _ in range(IMAGES):
        publisher.publish(CompressedImage(data=bytes(SIZE)))
    time.sleep(2)
else:
    arrived = []
    node.create_subscription(CompressedImage, "burst", arrived.append, qos, raw=True)
    while len(arrived) < IMAGES and time.monotonic() < deadline_s:
        rclpy.spin_once(node, timeout_sec=0.1)
    print(f"{len(arrived)} of {IMAGES} images")
