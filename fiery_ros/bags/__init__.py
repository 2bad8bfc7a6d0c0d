"""Reading and writing rosbag2, and replay, with no ROS installed."""
