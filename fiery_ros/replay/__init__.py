"""Runs one bag or many through the predictor, with no ROS installed."""
