"""The live ROS 2 node."""

# Logged once the engine runs. The launch file waits for it before it plays a bag.
READY = "Ready to predict"

# Where the live demo's topics lie, its tf too, so that they never mix with a real vehicle's.
DEMO_NAMESPACE = "/demo"
DEMO_CAMERAS = [
    f"{DEMO_NAMESPACE}/cam_{end}{side}/image_raw/compressed"
    for end in ("front", "back")
    for side in ("_left", "", "_right")
]
