"""Asks the node to score paths, as JSON in the argument gives them, and prints its answers."""

import json
import sys

import rclpy
from rclpy.qos import DurabilityPolicy

from fiery_ros.message_fields import header, stamp_ns_of
from fiery_ros.node.adapters import new
from fiery_ros.srv import ScorePaths

rclpy.init()
node = rclpy.create_node("planner")
client = node.create_client(ScorePaths, "/fiery/score_paths")
assert client.wait_for_service(30)
corners = [new("geometry_msgs/Point32", x=x, y=y) for x in (-1.0, 1.0) for y in (-0.5, 0.5)]
answers = []
for given in json.loads(sys.argv[1]):
    stamped = header(new, given.pop("stamp_ns"), given.pop("frame", "odom"))
    footprint = new("geometry_msgs/Polygon", points=corners)
    asked = client.call_async(ScorePaths.Request(header=stamped, footprint=footprint, **given))
    rclpy.spin_until_future_complete(node, asked, timeout_sec=30)
    answer = asked.result()
    stamped.stamp = answer.prediction_stamp
    arrays = "is_clear", "probability", "conflict_s", "conflict_id", "unknown_s"
    answers.append(
        {name: [*getattr(answer, name)] for name in arrays}
        | {"success": answer.success, "message": answer.message}
        | {"stamp_ns": stamp_ns_of(ScorePaths.Request(header=stamped))}
    )
while not (offers := node.get_publishers_info_by_topic("/fiery/costmap")):
    rclpy.spin_once(node, timeout_sec=0.1)
assert offers[0].qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
print(json.dumps(answers))
