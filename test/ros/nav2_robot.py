"""A robot for Nav2's costmap node. It takes scenes from a pickle, and saves the costmap of each.

A scene is the ego's place, our grid, a map, and a post that the robot's own sensor sees.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import rclpy
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from nav_msgs.msg import OccupancyGrid
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2, PointField
from tf2_msgs.msg import TFMessage

from fiery_ros.message_fields import header, transforms
from fiery_ros.node.adapters import new
from support import outputs

UPDATES = 5  # Until a scene has surely arrived
scenes = pickle.loads(Path(sys.argv[1]).read_bytes())
rclpy.init()
node = rclpy.create_node("robot")
latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
ours = node.create_publisher(OccupancyGrid, "/fiery/costmap", latched)
walls = node.create_publisher(OccupancyGrid, "/map", latched)
tf, sensor = (node.create_publisher(*t, 5) for t in [(TFMessage, "/tf"), (PointCloud2, "/points")])
costmaps, results, scene = [], [], scenes[0]
node.create_subscription(OccupancyGrid, "/costmap", costmaps.append, latched)


def sense():
    now_ns = node.get_clock().now().nanoseconds
    tf.publish(transforms(new, now_ns, [("odom", "base_link", scene["odom_from_base"])]))
    cloud = PointCloud2(header=header(new, now_ns, "base_link"), height=1, width=1, point_step=12)
    cloud.fields = [
        PointField(name=n, offset=4 * i, datatype=7, count=1) for i, n in enumerate("xyz")
    ]
    cloud.row_step, cloud.data = 12, np.float32(scene["post_m"]).tobytes()
    sensor.publish(cloud)


def spin_until(is_done):
    while not is_done():
        rclpy.spin_once(node, timeout_sec=0.1)


node.create_timer(0.1, sense)
client = node.create_client(ChangeState, "/costmap/change_state")
assert client.wait_for_service(60)
for step in Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE:
    answer = client.call_async(ChangeState.Request(transition=Transition(id=step)))
    spin_until(answer.done)
    assert answer.result().success
spin_until(lambda: ours.get_subscription_count() and sensor.get_subscription_count())
for scene in scenes:
    for publisher, name in (ours, "ours"), (walls, "map"):
        publisher.publish(deserialize_message(scene[name], OccupancyGrid))
    costmaps.clear()
    spin_until(lambda: len(costmaps) >= UPDATES)
    info = costmaps[-1].info
    results.append((outputs.place(info.origin, [0, 0]), outputs.cells(costmaps[-1].data, info)))
Path(sys.argv[1]).write_bytes(pickle.dumps(results))
