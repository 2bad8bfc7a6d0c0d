"""Frames in, predictions out, with no knowledge of ROS."""
