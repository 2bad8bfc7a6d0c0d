"""A small driving simulator. The seed alone decides the town, its traffic and its light."""

DEFAULT_RIG = "nuscenes"
DEMO_SEED = 55
RATE_HZ = 10.0
