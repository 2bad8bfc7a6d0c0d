"""Messages to frames, written once for the classes of rclpy and rosbags."""
