"""The live ROS 2 node."""

READY = "Ready to predict"  # Logged once the engine runs

# Topics under the node's name
READY_TOPIC, CAMERAS_VIEW, HEALTH_VIEW = "ready", "view/cameras", "view/health"

# Where the live demo's topics lie, its tf too, so that they never mix with a real vehicle's.
DEMO_NAMESPACE = "/demo"
DEMO_CAMERAS = [
    f"{DEMO_NAMESPACE}/cam_{end}{side}/image_raw/compressed"
    for end in ("front", "back")
    for side in ("_left", "", "_right")
]
