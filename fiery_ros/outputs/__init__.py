"""Predictions to messages, written once for the classes of rclpy and rosbags."""
