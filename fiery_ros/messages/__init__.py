"""ROS messages to and from plain data, written once for the classes of rclpy and rosbags."""
