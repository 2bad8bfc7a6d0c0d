"""The live ROS 2 node."""

# Logged once the engine runs. The launch file waits for it before it plays a bag.
READY = "Ready to predict"
