"""Which of ROS 2's packages are here, and which get a stand-in from test/ros/stand_ins."""

from importlib.util import find_spec

HAS_ROS = bool(find_spec("rclpy") and find_spec("colcon_core"))
STAND_INS = [n for n in ("cv_bridge", "message_filters", "tf2_msgs", "tf2_ros") if not find_spec(n)]


def describe():
    if not HAS_ROS:
        return "ROS 2: none, so the node was not tested"
    return f"ROS 2: real rclpy and DDS; stand-ins for {', '.join(STAND_INS) or 'nothing'}"
